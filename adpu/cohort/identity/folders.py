"""What a scan's folders say: its side of a given split, its stage, whether it is diagnosed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from adpu.records.rows import LabelRow
from adpu.records.stages import is_recognised, stage_key
from adpu.scans.scan import Scan

Side = Literal["train", "test"]

_SIDES: dict[str, Side] = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_DIAGNOSED = {"diagnosed": True, "unlabelled": False, "unlabeled": False, "undiagnosed": False}
_MOST_STAGE_FOLDERS = 12


def side_of(scan: Scan) -> Side | None:
    sides = (_SIDES.get(part.casefold()) for part in scan.relative_path.parent.parts)
    return next(filter(None, sides), None)


class Folders:
    """`named` holds the stages that the user named, which need not be recognised ones."""

    def __init__(self, scans: Sequence[Scan], named: Iterable[str]) -> None:
        self._stage_depth = _stage_depth(scans, {stage_key(name) for name in named})

    def row(self, scan: Scan) -> LabelRow:
        parts = _below_side(scan)
        said = (_DIAGNOSED[part.casefold()] for part in parts if part.casefold() in _DIAGNOSED)
        return LabelRow(source=0, line=0, diagnosed=next(said, None), stage=self._stage(parts))

    def own_parts(self, scan: Scan) -> tuple[str, ...]:
        """The path without the folders that are labels, so that no label can steer by it."""
        kept = [
            part
            for depth, part in enumerate(_below_side(scan))
            if depth != self._stage_depth and part.casefold() not in _DIAGNOSED
        ]
        return (*kept, scan.relative_path.name)

    def _stage(self, parts: list[str]) -> str | None:
        if self._stage_depth is None or self._stage_depth >= len(parts):
            return None
        name = parts[self._stage_depth]
        return None if name.casefold() in (*_DIAGNOSED, "unknown") else name


def _below_side(scan: Scan) -> list[str]:
    return [part for part in scan.relative_path.parent.parts if part.casefold() not in _SIDES]


def _stage_depth(scans: Sequence[Scan], named: set[str]) -> int | None:
    """The level of stage folders. One `AD` among many folders is a patient's initials."""
    levels: dict[int, set[str]] = defaultdict(set)
    for scan in scans:
        for depth, part in enumerate(_below_side(scan)):
            if part.casefold() not in _DIAGNOSED:
                levels[depth].add(part)
    for depth, names in sorted(levels.items()):
        keys = {stage_key(name) for name in names}
        mostly_stages = 2 * sum(map(is_recognised, keys)) >= len(keys)
        if len(keys) <= _MOST_STAGE_FOLDERS and (mostly_stages or keys & named):
            return depth
    return None
