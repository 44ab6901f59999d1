"""A mistake in a table is reported before any scan is read, and before any large import."""

import subprocess
import sys

import pytest

from adpu.cohort import tables
from adpu.cohort.settings import Sources
from adpu.errors import UserError
from tests.cohort.builders import settings, write


def test_checking_tables_imports_no_large_library():
    code = "import sys, adpu.cohort.tables; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "adpu.records.reading" in loaded
    assert not {"torch", "monai", "timm", "sklearn", "scipy", "pandas", "numpy"} & set(loaded)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("ID,diagnosed\n1,perhaps\n", {}, "can't use 'perhaps'"),
        ("ID,CDR\n1,1\n", {"positive": ["Mildd"]}, "Mildd is not a stage"),
        ("ID,code\n1,I10\n", {}, "Nobody in the tables is diagnosed"),
    ],
)
def test_a_mistake_needs_no_scan_to_show(tmp_path, text, options, message):
    sources = Sources(tmp_path / "absent", (write(tmp_path / "t.csv", text),))
    with pytest.raises(UserError, match=message):
        tables.check_tables(sources, settings(**options))


def test_what_was_checked_is_not_read_again_unless_it_has_changed(tmp_path):
    sources = Sources(tmp_path, (write(tmp_path / "t.csv", "P1\n"),))
    checked, _ = tables.check_tables(sources, settings())
    assert tables.read_tables(sources, settings(), "train")[0] is checked
    tables.check_tables(sources, settings())
    write(tmp_path / "t.csv", "P1\nP2\n")
    assert len(tables.read_tables(sources, settings(), "train")[0][0].rows) == 2
