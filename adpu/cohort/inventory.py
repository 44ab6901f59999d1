"""What `adpu inspect` records of a cohort."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from adpu.cohort.checks import count_by_kind
from adpu.cohort.identity.duplicates import groups_under_two_names
from adpu.cohort.outliers import Deviation
from adpu.cohort.participants import Cohort
from adpu.records.codes import MEANINGS
from adpu.records.rows import CodeUse

FORMAT_VERSION = 1


def take_inventory(
    cohort: Cohort, deviations: Sequence[Sequence[Deviation]], split: str
) -> dict[str, Any]:
    people = list({one.id: one for one in reversed(cohort.participants)}.values())
    reasons = cohort.table.loc[cohort.table["status"] == "excluded", "reason"]
    diagnosed = sum(one.is_diagnosed for one in people)
    healthy = sum(one.confirmed_healthy for one in people)
    stages = sorted({one.stage for one in people if one.stage}, key=lambda s: (s.rank, s.name))
    duplicates = groups_under_two_names(cohort.participants) if cohort.people_known else {}
    return {
        "format_version": FORMAT_VERSION,
        "split": "given" if split == "given" else "participant",
        "shared_participants": cohort.shared_participants,
        "people_known": cohort.people_known,
        "participants": {
            "included": len(people),
            "diagnosed": diagnosed,
            "unlabelled": len(people) - diagnosed - healthy,
            "confirmed_healthy": healthy,
            "inferred": len({name for name, _ in cohort.inferred.values()}),
        },
        "scans": {
            "found": len(cohort.table),
            "included": len(cohort.table) - len(reasons),
            "excluded": len(reasons),
        },
        "stray_files": cohort.stray_files,
        "exclusions": dict(count_by_kind(reasons).most_common()),
        "stages": {
            stage.name: {
                "n": len(own),
                "diagnosed": sum(one.is_diagnosed for one in own),
                "healthy": stage.healthy,
            }
            for stage in stages
            for own in [[one for one in people if one.stage == stage]]
        },
        "left_out": cohort.left_out,
        "codes": _codes(cohort.codes),
        "mismatches": {kind: list(ids) for kind, ids in cohort.mismatches.items()},
        "suspected_duplicates": [list(ids) for ids in duplicates.values()],
        "outliers": {
            one.id: {deviation.measure: round(deviation.value, 4) for deviation in own}
            for one, own in zip(cohort.participants, deviations, strict=True)
            if own
        },
        "obstacles": list(cohort.obstacles),
        "warnings": list(cohort.warnings),
        "notes": list(cohort.notes),
    }


def _codes(uses: Sequence[CodeUse]) -> dict[str, dict[str, int]]:
    """By meaning, the number of rows with each code, commonest first."""
    counts: dict[str, Counter[str]] = {meaning: Counter() for meaning in MEANINGS}
    for use in uses:
        counts[use.meaning][use.code] += use.rows
    return {meaning: dict(own.most_common()) for meaning, own in counts.items() if own}


def private_index(cohort: Cohort, mri_dir: Path) -> pd.DataFrame:
    """The one file with source paths. It doubles as the table of inferred people for `--labels`."""
    rows = []
    for scan, participant in zip(cohort.table["scan"], cohort.table["participant"], strict=True):
        name, number = cohort.inferred.get(scan, (participant, None))
        if scan in cohort.unplaced:
            name = ""  # for the user to fill in: a slice is not a person
        first_file = cohort.sources[scan][0]
        path = first_file.relative_to(
            mri_dir if first_file.is_relative_to(mri_dir) else mri_dir.resolve()
        )
        text = path.as_posix().encode(errors="replace").decode()
        rows.append((text, name, number, scan in cohort.inferred, scan))
    columns = ["path", "participant", "slice", "inferred", "scan"]
    return pd.DataFrame(rows, columns=columns).astype({"slice": "Int64"})
