"""Discovery and preprocessing are replaced, for tests in which only headers matter."""

import re
import zlib

import pytest

from adpu.cohort import build
from adpu.cohort.settings import Sources
from adpu.preprocess.stack import Stack
from adpu.scans.scan import Inventory
from tests.cohort.builders import head, settings, write


def fake_stacks(groups, *_):
    def stack(first):
        if "truncated" in first.relative_path.name:
            return {first.name: "truncated"}
        *folders, name = first.relative_path.parts
        whose = [folder for folder in folders if re.search(r"\d", folder)]
        seed = zlib.crc32(str([*whose, re.sub("(copy|rescan)-of-", "", name)]).encode())
        noise = head(0, slices=2) * 0.05 * name.startswith("rescan-of-")
        return Stack(head(seed, slices=2) + noise, 0.1, fingerprint=f"{seed:010x}")

    return [stack(group[0]) for group in groups]


@pytest.fixture
def join(tmp_path, monkeypatch):
    def run(
        scans, *tables, purpose="inspect", split="participant", key=None, mapping=None, **labels
    ):
        monkeypatch.setattr(build, "find_scans", lambda *_: Inventory(tuple(scans), 0))
        monkeypatch.setattr("adpu.preprocess.pipeline.prepare_stacks", fake_stacks)
        paths = [
            write(tmp_path / f"{i}.csv", table) if isinstance(table, str) else table
            for i, table in enumerate(tables)
        ]
        return build.build_cohort(
            Sources(tmp_path, paths, key, mapping), settings(split, **labels), purpose
        )

    return run
