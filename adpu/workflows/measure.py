"""`adpu measure`: segment and measure scans, with no run and no labels."""

import gzip
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
import pandas as pd

from adpu.anatomy.label_map import label_map
from adpu.anatomy.segmentation import Segmentation
from adpu.cache_folder import cache_folder
from adpu.cohort.build import build_cohort
from adpu.cohort.participants import Cohort
from adpu.cohort.quality import TO_CHECK, measures_of, scans_to_check
from adpu.cohort.settings import Sources
from adpu.console import announce, say
from adpu.learn.hardware import choose_hardware
from adpu.present.outlines import COLOURS, Card, jpeg, outline_pages, outline_planes
from adpu.runs import files
from adpu.runs.locks import claimed, try_disk
from adpu.runs.records import write_default_key
from adpu.scans.scan import Scan, Volume
from adpu.scans.settings import OTHER_CONTRASTS
from adpu.settings import Settings
from adpu.workflows.explain import file_stems

_MAPS = "segmentations"
_PIXEL_MM = 0.5
_SIZES = "hippocampus {hippocampus_right_ml:.2f} ml right, {hippocampus_left_ml:.2f} ml left"


class SegmentationCache:
    """Label maps and outlines, kept on disk as they are made, so that none is made twice."""

    def __init__(self) -> None:
        self._folder, self._keys = cache_folder() / _MAPS, dict[str, str]()
        files.make_private_folder(cache_folder())
        files.make_private_folder(self._folder)

    def has(self, scans: Sequence[Scan], key: str) -> bool:
        self._keys[scans[0].name] = key
        return all(self.path(scans[0].name, suffix).exists() for suffix in (".nii.gz", ".jpg"))

    def add(self, key: str, scan: Volume, found: Segmentation) -> None:
        planes = outline_planes(scan, found, COLOURS, _PIXEL_MM).values()
        files.write_bytes(self._folder / f"{key}.jpg", jpeg(np.hstack(list(planes))))
        files.write_bytes(self._folder / f"{key}.nii.gz", _as_nifti(scan, found))

    def path(self, scan: str, suffix: str) -> Path:
        """Give the file of the visit that begins with this scan. It may not exist."""
        return self._folder / f"{self._keys.get(scan)}{suffix}"


def measure(sources: Sources, out: Path, settings: Settings) -> pd.DataFrame:
    """Fill the new folder `out`, and return what its `measures.csv` holds."""
    announce((), try_disk(out) + try_disk(cache_folder(), "Set ADPU_CACHE_DIR to another folder."))
    announce((), choose_hardware(settings.device).warnings)
    # Any structural scan can be measured, whether or not it may be scored.
    chosen = {"scans": {"admit": OTHER_CONTRASTS}, "preprocess": {"view": "coronal", "version": 2}}
    with claimed(out):
        cohort = build_cohort(
            sources, settings.changed(chosen), "predict", kept := SegmentationCache()
        )
        announce(cohort.notes, cohort.warnings)
        # Under a name for scratch, so that `out` still counts as unused if this is killed.
        with TemporaryDirectory(prefix=files.PROBE, dir=out) as staging:
            table = _write(Path(staging), cohort, kept)
            write_default_key(Path(staging), cohort, sources)
            for path in list(Path(staging).iterdir()):
                path.rename(out / path.name)
    say(f"Visits measured: {len(table):,}. See {out / 'measures.csv'}.")
    return table


def _write(out: Path, cohort: Cohort, kept: SegmentationCache) -> pd.DataFrame:
    visits, to_check = cohort.visits, scans_to_check(cohort, needs_age=False)
    names = [f"{visit.participant}_{visit.session}" for visit in visits]
    stems, table = file_stems(names), measures_of(visits).round(4)
    table["protocol"] = [visit.covariates.protocol or "" for visit in visits]
    table["scan"] = [visit.scans[0].name for visit in visits]
    table["segmentation"] = [f"{_MAPS}/{stems[name]}.nii.gz" for name in names]
    files.make_private_folder(out / _MAPS)
    for scan, name in zip(table.scan, table.segmentation, strict=True):
        files.write_bytes(out / name, kept.path(scan, ".nii.gz").read_bytes())
    for name, text in outline_pages(list(_cards(table, to_check, kept))):
        files.write_text(out / name, text)
    files.write_csv(out / "cohort.csv", cohort.table.drop(columns=["diagnosed", "stage", "side"]))
    files.write_csv(out / TO_CHECK, to_check)
    files.write_csv(out / "measures.csv", table)
    say(f"Scans to look at: {len(to_check):,}. They come first in outlines.html.")
    return table


def _as_nifti(scan: Volume, found: Segmentation) -> bytes:
    labels = label_map(found, scan.affine, scan.voxels.shape)
    # A viewer shows a picture's (column, row, slice) as the picture itself when its axes are so.
    parts = (labels, scan.affine) if found.is_volume else (labels.T, np.diag([-1, -1, 1, 1]))
    image = nib.Nifti1Image(*parts)
    image.header.set_intent("label")
    image.header.set_xyzt_units("mm" if found.is_volume else None)
    return gzip.compress(image.to_bytes(), compresslevel=3, mtime=0)


def _cards(table: pd.DataFrame, to_check: pd.DataFrame, kept: SegmentationCache) -> Iterator[Card]:
    """Describe the scans that failed, then those in doubt, then the rest."""
    doubts = dict(zip(to_check.scan, to_check.reason, strict=True))
    for row in to_check[~to_check.measured.astype(bool)].to_dict("records"):
        remark, picture = f"Not measured: {row['reason']}.", kept.path(row["scan"], ".jpg")
        yield Card(row["participant"] or row["scan"], "", remark, picture)
    for row in sorted(table.to_dict("records"), key=lambda row: row["scan"] not in doubts):
        sizes = _SIZES.format_map(row) if pd.notna(row["hippocampus_ml"]) else ""
        facts = (row["session"], row["protocol"], sizes, f"occupancy {row['occupancy']:.2f}")
        details, picture = " · ".join(filter(None, facts)), kept.path(row["scan"], ".jpg")
        remark = f"Look: {doubts[row['scan']]}." if row["scan"] in doubts else ""
        yield Card(row["participant"], details, remark, picture)
