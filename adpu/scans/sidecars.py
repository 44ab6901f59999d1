"""What is recorded beside a volume file: JSON sidecars, and BIDS's tables of dates."""

import csv
import datetime
import functools
import json
import math
import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from adpu.scans.contrast import agent_recorded
from adpu.scans.scan import Scan
from adpu.scans.sequences import Sequence, nominal_tesla, scanner_label
from adpu.scans.suitability import Description, angiogram_recorded

_UNREADABLE_SIDECAR = "a JSON sidecar can't be read, so a contrast agent would go unnoticed"
_UNREADABLE_DATE = "no date: acq_time can't be read as YYYY-MM-DD from a tab-separated table"
_SHIFTED_DATE = "its date is shifted, so it orders visits but can't be compared with real dates"
_LONGEST_SECONDS = {"RepetitionTime": 30, "EchoTime": 0.5, "InversionTime": 10}


class Sidecars:
    """Reads each folder's list of sidecars, and each table, once."""

    def __init__(self) -> None:
        self._listed = functools.cache(_list_sidecars)
        self._dates = functools.cache(_read_dates)

    def describe(self, scan: Scan) -> tuple[Scan, Description]:
        """The scan with its scanner, protocol and date, and what else its sidecars say."""
        facts: dict[str, Any] = {}
        notes = list(scan.notes)
        for sidecar in self._applying_to(scan.files[0]):
            try:
                facts |= json.loads(sidecar.read_bytes()).items()
            except (OSError, ValueError, AttributeError, RecursionError):
                notes.append(_UNREADABLE_SIDECAR)
        description = _description(facts)
        tesla = nominal_tesla(_number(facts, "MagneticFieldStrength"))
        maker, model = _text(facts, "Manufacturer"), _text(facts, "ManufacturersModelName")
        acquisition = replace(
            scan.acquisition,
            scanner=scanner_label(maker, model, tesla),
            protocol=description.sequence.label(),
            field_strength=tesla,
        )
        try:
            acquisition = replace(acquisition, date=self._date(scan, facts))
        except (OSError, ValueError, KeyError, csv.Error):
            notes.append(_UNREADABLE_DATE)
        notes += [_SHIFTED_DATE] * acquisition.date_is_shifted
        return replace(scan, acquisition=acquisition, notes=tuple(notes)), description

    def _applying_to(self, file: Path) -> list[Path]:
        """By BIDS's inheritance: from the top of the dataset down, the file's own last."""
        own = file.with_name(re.sub(r"(?i)\.\w+(\.gz)?$", ".json", file.name))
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

    def _date(self, scan: Scan, facts: dict[str, Any]) -> datetime.date | None:
        file, stem = scan.files[0], "_".join(filter(None, (scan.participant, scan.session)))
        stated = None
        if stem.startswith("sub-") and len(file.parents) >= 3:
            scans = file.parents[1] / f"{stem}_scans.tsv"
            sessions = file.parents[2] / f"{scan.participant}_sessions.tsv"
            stated = self._dates(scans, "filename").get(_row_key(file.name))
            stated = stated or self._dates(sessions, "session_id").get(_row_key(scan.session or ""))
        stated = stated or _text(facts, "AcquisitionDateTime")
        return datetime.date.fromisoformat(stated[:10]) if stated else None


def _parts(name: str) -> tuple[str, str, set[str]]:
    *entities, suffix = name.removesuffix(".json").split("_")
    return next((e for e in entities if e.startswith("sub-")), ""), suffix, set(entities)


def _list_sidecars(folder: Path) -> dict[tuple[str, str], list[str]]:
    """By subject and suffix, the most general first."""
    found = defaultdict(list)
    for name in sorted((path.name for path in folder.glob("*.json")), key=lambda n: (len(n), n)):
        found[_parts(name)[:2]].append(name)
    return found


def _row_key(cell: str) -> str:
    """The same for anat/a.nii.gz and a.nii, and for ses-01 and 01."""
    return re.split(r"[/\\]", cell.strip())[-1].partition(".")[0].removeprefix("ses-").casefold()


def _read_dates(table: Path, key: str) -> dict[str, str]:
    if not os.path.lexists(table):
        return {}
    lines = table.read_text("utf-8-sig", "replace").splitlines()
    heading, *rows = (row for row in csv.reader(lines, "excel-tab") if "".join(row).strip())
    columns = [cell.strip().lower() for cell in heading]
    named = [dict(zip(columns, map(str.strip, row), strict=False)) for row in rows]
    dates = {_row_key(row[key]): row.get("acq_time", "") for row in named}
    return {name: date for name, date in dates.items() if date.lower() not in ("n/a", "na")}


def _text(facts: dict[str, Any], key: str) -> str:
    value = facts.get(key) or ""
    return (" ".join(map(str, value)) if isinstance(value, list) else str(value)).strip()


def _number(facts: dict[str, Any], key: str) -> float | None:
    with suppress(ValueError):
        if 0 < (number := float(_text(facts, key))) < math.inf:
            return number
    return None


def _description(facts: dict[str, Any]) -> Description:
    text = functools.partial(_text, facts)
    seconds = {key: _number(facts, key) or 0 for key in _LONGEST_SECONDS}
    # Times that can't be the seconds that BIDS asks for say nothing.
    believable = all(seconds[key] < longest for key, longest in _LONGEST_SECONDS.items())
    repetition, echo, inversion = (1000 * time * believable for time in seconds.values())
    codes = re.findall("[A-Z]+", f"{text('ScanningSequence')} {text('SequenceVariant')}")
    return Description(
        name=text("SeriesDescription"),
        protocol=text("ProtocolName"),
        body_part=text("BodyPartExamined") or text("BodyPart"),
        image_type=(text("ImageType"), text("ImageTypeText")),
        sequence=Sequence(
            frozenset(codes) & {"SE", "GR", "IR", "EP", "MP"},
            text("MRAcquisitionType") if text("MRAcquisitionType") in ("2D", "3D") else "",
            repetition,
            (round(echo, 1),) if echo else (),
            inversion,
            _number(facts, "FlipAngle"),
        ),
        modality=text("Modality").upper(),
        stated_contrast=text("AcquisitionContrast"),
        agent=agent_recorded(text),
        angiogram=angiogram_recorded(text),
    )
