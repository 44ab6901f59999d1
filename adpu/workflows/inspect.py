"""`adpu inspect`: what training would be given, without training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from adpu import console
from adpu.cohort.build import Split, prepare_cohort
from adpu.cohort.checks import count_by_kind
from adpu.cohort.identity.duplicates import groups_under_two_names
from adpu.cohort.outliers import Deviation, find_outliers
from adpu.cohort.participants import Diagnosed, Participant
from adpu.cohort.prepared import Cohort
from adpu.cohort.settings import LabelSettings
from adpu.preprocess.settings import PreprocessSettings
from adpu.present.inspection import render_page
from adpu.runs import files
from adpu.scans.settings import ScanSettings

FORMAT_VERSION = 1
PAGE = "inspection.html"
PRIVATE_INDEX = "private-index.csv"


def inspect(
    mri_dir: Path,
    labels: Sequence[Path],
    out: Path,
    *,
    scan_settings: ScanSettings,
    label_settings: LabelSettings,
    preprocess_settings: PreprocessSettings,
    split: Split = "participant",
    pseudonym_key: Path | None = None,
) -> dict[str, Any]:
    """Fills the new or empty folder `out`, and returns what its `summary.json` holds."""
    files.claim_output_folder(out)
    cohort = prepare_cohort(
        mri_dir,
        labels,
        scan_settings=scan_settings,
        label_settings=label_settings,
        preprocess_settings=preprocess_settings,
        split=split,
        purpose="inspect",
        pseudonym_key=pseudonym_key,
    )
    deviations = find_outliers([stack.quality for stack in cohort.stacks])
    summary = _summarise(cohort, deviations, split)
    files.write_csv(out / "cohort.csv", cohort.table.assign(fold=""))
    files.write_json(out / "summary.json", summary)
    files.write_csv(out / PRIVATE_INDEX, _private_index(cohort, mri_dir))
    files.write_text(
        out / PAGE, render_page(summary, cohort.participants, cohort.stacks, deviations)
    )
    _tell(summary, out)
    return summary


def _summarise(
    cohort: Cohort, deviations: Sequence[Sequence[Deviation]], split: Split
) -> dict[str, Any]:
    people = list({one.id: one for one in reversed(cohort.participants)}.values())
    reasons = cohort.table.loc[cohort.table["status"] == "excluded", "reason"]
    diagnosed, healthy = _count_diagnosed(people), sum(one.confirmed_healthy for one in people)
    stages = sorted({one.stage for one in people if one.stage}, key=lambda s: (s.rank, s.name))
    duplicates = groups_under_two_names(cohort.participants) if cohort.people_known else {}
    return {
        "format_version": FORMAT_VERSION,
        "split": split,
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
                "diagnosed": _count_diagnosed(own),
                "healthy": stage.healthy,
            }
            for stage in stages
            for own in [[one for one in people if one.stage == stage]]
        },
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


def _count_diagnosed(people: Sequence[Participant]) -> int:
    return sum(one.diagnosed is Diagnosed.YES for one in people)


def _private_index(cohort: Cohort, mri_dir: Path) -> pd.DataFrame:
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


def _tell(summary: dict[str, Any], out: Path) -> None:
    scans, people = summary["scans"], summary["participants"]
    for note in summary["notes"]:
        console.say(note)
    for warning in summary["warnings"]:
        console.warn(
            f"Training would stop. {warning}" if warning in summary["obstacles"] else warning
        )
    console.say(
        f"Scans: {scans['found']:,} found, {scans['included']:,} included, "
        f"{scans['excluded']:,} left out."
    )
    console.say(
        f"{'People' if summary['people_known'] else 'Pictures'}: {people['included']:,}, of whom "
        f"{people['diagnosed']:,} diagnosed and {people['unlabelled']:,} unlabelled."
    )
    if stages := [f"{name} {stage['n']:,}" for name, stage in summary["stages"].items()]:
        console.say(f"Stages: {', '.join(stages)}.")
    console.say(
        f"Under two IDs, or in both train and test: {summary['shared_participants']:,}. "
        f"Outliers: {len(summary['outliers']):,}."
    )
    console.say(f"Open {out / PAGE} to see what the network will see.")
    index = f"{out / PRIVATE_INDEX} holds source paths, which can hold names, so keep it private."
    if people["inferred"] or not summary["people_known"]:
        index += " It is also the table of inferred participants, to check and give to --labels."
    console.say(index)
