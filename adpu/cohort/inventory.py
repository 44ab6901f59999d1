"""What `adpu inspect` records of a cohort."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adpu.cohort.checks import count_by_kind
from adpu.cohort.eligibility import DIAGNOSED_LATER, rule_met
from adpu.cohort.identity.duplicates import groups_under_two_names
from adpu.cohort.participants import Cohort, Participant
from adpu.cohort.quality import Deviation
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
        "questions": list(map(asdict, cohort.mapping.questions())),
        "groups": _groups(people, cohort.diagnosed_later),
        "diagnosed_by": {source: list(ids) for source, ids in cohort.diagnosed_by.items()},
        "people_left_out": _people_left_out(cohort),
        "codes": _codes(cohort.codes),
        "mismatches": {kind: list(ids) for kind, ids in cohort.mismatches.items()},
        "merged_ids": list(map(list, cohort.merged_ids)),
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


def _groups(people: Sequence[Participant], later: Sequence[Participant]) -> dict[str, Any]:
    groups = {
        "diagnosed": [one for one in people if one.is_diagnosed],
        "unlabelled": [one for one in people if not (one.is_diagnosed or one.confirmed_healthy)],
        "confirmed healthy": [one for one in people if one.confirmed_healthy],
        DIAGNOSED_LATER: later,
    }
    return {name: _describe(own) for name, own in groups.items() if own}


def _describe(people: Sequence[Participant]) -> dict[str, Any]:
    """Count a group by the facts of their index scans."""
    facts = [one.sample.covariates for one in people]
    ages = [one.age for one in facts if one.age is not None]
    spread = np.percentile(ages, [0, 25, 50, 75, 100]).round(1).tolist() if ages else [None] * 5
    names = ("youngest", "lower_quartile", "median", "upper_quartile", "oldest")
    return {"n": len(people), "age": {"n": len(ages), **dict(zip(names, spread, strict=True))}} | {
        name: dict(Counter(getattr(one, name) or "not recorded" for one in facts).most_common())
        for name in ("sex", "site", "scanner", "protocol")
    }


def _people_left_out(cohort: Cohort) -> dict[str, list[str]]:
    """Everyone who has a scan and isn't in the cohort, under one reason each."""
    table, found = cohort.table, defaultdict(list)
    lost = table[~table.participant.isin(["", *(one.id for one in cohort.participants)])]
    for name, reasons in lost.groupby("participant", sort=False).reason:
        reason = rule_met(reasons) or f"no usable scan: {min(count_by_kind(set(reasons)))}"
        found[reason].append(str(name))
    return dict(found)


def _codes(uses: Sequence[CodeUse]) -> dict[str, dict[str, int]]:
    """By meaning, the number of rows with each code, commonest first."""
    counts: dict[str, Counter[str]] = {meaning: Counter() for meaning in MEANINGS}
    for use in uses:
        counts[use.meaning][use.code] += use.rows
    return {meaning: dict(own.most_common()) for meaning, own in counts.items() if own}


def private_index(cohort: Cohort, mri_dir: Path) -> pd.DataFrame:
    """List each scan's source path and person, in a form that `--labels` reads."""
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
