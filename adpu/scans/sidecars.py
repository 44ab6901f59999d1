"""What is recorded beside a volume file: JSON sidecars, and BIDS's tables of dates and ages."""

import csv
import datetime
import functools
import itertools
import json
import math
import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from adpu.records import parsing
from adpu.scans.contrast import MAYBE_AGENT, may_have_agent
from adpu.scans.scan import SEXES, Scan
from adpu.scans.suitability import PulseSequence, ScanDescription, describe

_UNREADABLE_SIDECAR = "a JSON sidecar can't be read, so a contrast agent would go unnoticed"
_UNREADABLE_DATE = "no date: acq_time can't be read as YYYY-MM-DD from a tab-separated table"
_SHIFTED_DATE = "its date is shifted, so it orders visits but can't be compared with real dates"
_OTHER_STEP = "no side of its voxels is the slice thickness in its sidecar, so sizes may be wrong"
_LONGEST_SECONDS = {"RepetitionTime": 30, "EchoTime": 0.5, "InversionTime": 10}


class Sidecars:
    """Reads each folder's list of sidecars, and each table, once."""

    def __init__(self) -> None:
        self._listed = functools.cache(_list_sidecars)
        self._rows = functools.cache(_read_rows)

    def describe(self, scan: Scan) -> tuple[Scan, ScanDescription]:
        """The scan with its scanner, protocol, date and age, and what else its sidecars say."""
        facts: dict[str, Any] = {}
        notes = list(scan.notes)
        for sidecar in self._applying_to(scan.files[0]):
            try:
                facts |= json.loads(sidecar.read_bytes()).items()
            except (OSError, ValueError, AttributeError, RecursionError):
                notes.append(_UNREADABLE_SIDECAR)
        description = _description(facts)
        acquisition = replace(
            scan.acquisition,
            scanner=description.scanner,
            protocol=description.sequence.label(),
            field_strength=description.tesla,
            sex=SEXES.get(_text(facts, "PatientSex")),
        )
        try:
            listed = self._listed_facts(scan)
            age = listed.get("age_at_scan") or listed.get("age") or _text(facts, "PatientAge")
            acquisition = replace(acquisition, age=parsing.age(age))
            if stated := listed.get("acq_time") or _text(facts, "AcquisitionDateTime"):
                acquisition = replace(acquisition, date=datetime.date.fromisoformat(stated[:10]))
        except (OSError, ValueError, KeyError, csv.Error):
            notes.append(_UNREADABLE_DATE)
        notes += [_SHIFTED_DATE] * acquisition.date_is_shifted
        notes += [_OTHER_STEP] * _step_disagrees(facts, acquisition.spacing_mm or ())
        title = f"{description.title} {scan.files[0].name}"
        notes += [MAYBE_AGENT] * may_have_agent(title, description.study)
        return replace(scan, acquisition=acquisition, notes=tuple(notes)), description

    def _applying_to(self, file: Path) -> list[Path]:
        """The sidecars that a file inherits, from the top of the dataset down, then its own."""
        own = file.with_name(re.sub(r"(?i)(_Eq_1)?\.\w+(\.gz)?$", ".json", file.name))
        subject, suffix, entities = _parts(own.name)
        depth = next((n + 2 for n, p in enumerate(file.parents[:3]) if p.name == subject), 1)
        inherited = [
            folder / name
            for folder in reversed(file.parents[:depth] if subject else ())
            for owner in ("", subject)
            for name in self._listed(folder).get((owner, suffix), ())
            if _parts(name)[2] <= entities and folder / name != own
        ]
        return inherited + [own] * os.path.lexists(own)

    def _listed_facts(self, scan: Scan) -> dict[str, str]:
        """The cells of its rows in BIDS's tables of sessions and of scans."""
        file, stem = scan.files[0], "_".join(filter(None, (scan.participant, scan.session)))
        if not stem.startswith("sub-") or len(file.parents) < 3:
            return {}
        scans = self._rows(file.parents[1] / f"{stem}_scans.tsv", "filename")
        sessions = self._rows(file.parents[2] / f"{scan.participant}_sessions.tsv", "session_id")
        return sessions.get(_row_key(scan.session or ""), {}) | scans.get(_row_key(file.name), {})


def _step_disagrees(facts: dict[str, Any], spacing_mm: tuple[float, ...]) -> bool:
    """Whether no voxel side is the slices' thickness or spacing, or half of it as interpolated."""
    stated = [
        mm for key in ("SliceThickness", "SpacingBetweenSlices") if (mm := _number(facts, key))
    ]
    steps = [*stated, *(mm / 2 for mm in stated), sum(stated)]
    pairs = itertools.product(steps, spacing_mm)
    return bool(stated and spacing_mm) and not any(math.isclose(*p, rel_tol=0.03) for p in pairs)


def _parts(name: str) -> tuple[str, str, set[str]]:
    *entities, suffix = name.removesuffix(".json").split("_")
    return next((e for e in entities if e.startswith("sub-")), ""), suffix, set(entities)


def _list_sidecars(folder: Path) -> dict[tuple[str, str], list[str]]:
    """A folder's sidecars by subject and suffix, the most general first."""
    found = defaultdict(list)
    for name in sorted((path.name for path in folder.glob("*.json")), key=lambda n: (len(n), n)):
        found[_parts(name)[:2]].append(name)
    return found


def _row_key(cell: str) -> str:
    """A key that is the same for anat/a.nii.gz and a.nii, and for ses-01 and 01."""
    return re.split(r"[/\\]", cell.strip())[-1].partition(".")[0].removeprefix("ses-").casefold()


def _read_rows(table: Path, key: str) -> dict[str, dict[str, str]]:
    if not os.path.lexists(table):
        return {}
    lines = table.read_text("utf-8-sig", "replace").splitlines()
    heading, *rows = (row for row in csv.reader(lines, "excel-tab") if "".join(row).strip())
    columns = [cell.strip().lower() for cell in heading]
    named = [dict(zip(columns, map(str.strip, row), strict=False)) for row in rows]
    return {
        _row_key(row[key]): {name: cell for name, cell in row.items() if not parsing.is_blank(cell)}
        for row in named
    }


def _text(facts: dict[str, Any], key: str) -> str:
    value = facts.get(key) or ""
    return (" ".join(map(str, value)) if isinstance(value, list) else str(value)).strip()


def _number(facts: dict[str, Any], key: str) -> float | None:
    with suppress(ValueError):
        if 0 < (number := float(_text(facts, key))) < math.inf:
            return number
    return None


def _description(facts: dict[str, Any]) -> ScanDescription:
    text = functools.partial(_text, facts)
    said = describe(text, _number(facts, "MagneticFieldStrength"))
    seconds = {key: _number(facts, key) or 0 for key in _LONGEST_SECONDS}
    # Times that can't be the seconds that BIDS asks for say nothing.
    believable = all(seconds[key] < longest for key, longest in _LONGEST_SECONDS.items())
    repetition, echo, inversion = (1000 * time * believable for time in seconds.values())
    timings = repetition, (round(echo, 1),) if echo else (), inversion, _number(facts, "FlipAngle")
    sequence = PulseSequence(said.sequence.techniques, said.sequence.dimensions, *timings)
    return replace(said, image_type=(text("ImageType"), text("ImageTypeText")), sequence=sequence)
