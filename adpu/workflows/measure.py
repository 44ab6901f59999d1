"""`adpu measure`: segment and measure scans, with no run and no labels."""

import gzip
from collections.abc import Sequence
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from adpu.anatomy.label_map import label_map
from adpu.anatomy.segmentation import Segmentation
from adpu.cohort.build import build_cohort
from adpu.cohort.measured import TO_CHECK, measures_of, scans_to_check
from adpu.cohort.settings import Sources
from adpu.console import announce, say
from adpu.present.outlines import Card, outline_pages, outline_picture
from adpu.runs import files
from adpu.runs.disks import claimed, try_disk
from adpu.runs.records import write_default_key
from adpu.scans.scan import Scan, Volume
from adpu.scans.settings import OTHER_CONTRASTS
from adpu.settings import Settings
from adpu.workflows.explain import file_stems

_MAPS = "segmentations"


def measure(sources: Sources, out: Path, settings: Settings) -> pd.DataFrame:
    """Fill the new folder `out`, and return what its `measures.csv` holds."""
    announce((), try_disk(out))
    # Any structural scan can be measured, whether or not it may be scored.
    chosen = {"scans": {"admit": OTHER_CONTRASTS}, "preprocess": {"view": "coronal", "version": 2}}
    with claimed(out):
        table, doubts = _measure(sources, out, settings.changed(chosen))
    say(f"Visits measured: {len(table):,}. See {out / 'measures.csv'}.")
    say(f"Scans to look at: {doubts:,}. They come first in {out / 'outlines.html'}.")
    return table


def _measure(sources: Sources, out: Path, settings: Settings) -> tuple[pd.DataFrame, int]:
    pictures: dict[str, bytes] = {}  # by the name of a visit's first scan

    def keep(scans: Sequence[Scan], scan: Volume, found: Segmentation, is_sound: bool) -> None:
        pictures[scans[0].name] = outline_picture(scan, found)
        if is_sound:
            files.make_private_folder(out / _MAPS)
            files.write_bytes(out / _MAPS / f".{scans[0].name}", _as_nifti(scan, found))

    cohort = build_cohort(sources, settings, "predict", keep)
    announce(cohort.notes, cohort.warnings)
    visits, to_check = cohort.visits, scans_to_check(cohort, needs_age=False)
    names = [f"{visit.participant}_{visit.session}" for visit in visits]
    stems = file_stems(names)
    table = (
        measures_of(visits)
        .round(4)
        .assign(
            protocol=[visit.covariates.protocol or "" for visit in visits],
            scan=[visit.scans[0].name for visit in visits],
            segmentation=[f"{_MAPS}/{stems[name]}.nii.gz" for name in names],
        )
    )
    for row in table.itertuples():
        (out / _MAPS / f".{row.scan}").replace(out / str(row.segmentation))
    for name, text in outline_pages(_cards(table, to_check, pictures)).items():
        files.write_text(out / name, text)
    files.write_csv(out / "cohort.csv", cohort.table.drop(columns=["diagnosed", "stage", "side"]))
    files.write_csv(out / TO_CHECK, to_check)
    write_default_key(out, cohort, sources)
    files.write_csv(out / "measures.csv", table)
    return table, len(to_check)


def _as_nifti(scan: Volume, found: Segmentation) -> bytes:
    labels = label_map(found, scan.affine, scan.voxels.shape)
    # A viewer shows a picture's (column, row, slice) as the picture itself when its axes are so.
    voxels, affine = (
        (labels, scan.affine) if found.is_volume else (labels.T, np.diag([-1, -1, 1, 1]))
    )
    image = nib.Nifti1Image(voxels, affine)
    image.header.set_intent("label")
    image.header.set_xyzt_units("mm" if found.is_volume else None)
    return gzip.compress(image.to_bytes(), compresslevel=3, mtime=0)


def _cards(table: pd.DataFrame, to_check: pd.DataFrame, pictures: dict[str, bytes]) -> list[Card]:
    doubts = dict(zip(to_check.scan, to_check.reason, strict=True))
    cards = [
        Card(
            row["participant"] or row["scan"],
            "",
            f"Not measured: {row['reason']}.",
            pictures.get(row["scan"]),
        )
        for row in to_check[~to_check.measured.astype(bool)].to_dict("records")
    ]
    for row in sorted(table.to_dict("records"), key=lambda row: row["scan"] not in doubts):
        sizes = "hippocampus {hippocampus_right_ml:.2f} ml right, {hippocampus_left_ml:.2f} ml left"
        details = (
            row["session"],
            row["protocol"],
            sizes.format_map(row) if pd.notna(row["hippocampus_ml"]) else "",
            f"occupancy {row['occupancy']:.2f}",
        )
        remark = f"Look: {doubts[row['scan']]}." if row["scan"] in doubts else ""
        cards.append(
            Card(
                row["participant"], " · ".join(filter(None, details)), remark, pictures[row["scan"]]
            )
        )
    return cards
