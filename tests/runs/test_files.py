import csv

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from adpu.runs.files import read_csv, write_csv

TEXT = st.text("=+-@'\"\t\r\n ,;07NA/é", max_size=6) | st.sampled_from(["NA", "nan", "007", "1e5"])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(TEXT, min_size=1, max_size=4), st.floats(allow_nan=False), st.booleans())
def test_text_stays_text_and_everything_comes_back(tmp_path_factory, names, number, flag):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_csv(path, pd.DataFrame({"name": names, "number": number, "flag": flag}))
    back = read_csv(path, {"number": float, "flag": bool})
    assert back.to_numpy().tolist() == [[name, number, flag] for name in names]
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            assert not row["name"].startswith(("=", "+", "-", "@", "\t", "\r"))
            assert row["flag"] in ("true", "false")
