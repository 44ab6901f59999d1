"""Small synthetic heads, and scans that exist only as headers."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
from PIL import Image
from scipy import ndimage

from adpu.cohort.settings import CohortSettings, LabelSettings
from adpu.preprocess.settings import PreprocessSettings
from adpu.scans.scan import Acquisition, Scan, opaque_name


def head(seed, slices=6, size=72):
    """(slices, size, size): an outline that all share and that narrows, around a unique texture."""
    noise = np.random.default_rng(seed).standard_normal((slices, size, size))
    texture = ndimage.gaussian_filter(noise, (2, 1.2, 1.2))
    rows, columns = np.indices((size, size)) / size - 0.5
    radii = 0.42 - 0.002 * np.arange(slices)[:, None, None]
    inside = 1 / (1 + np.exp((np.hypot(rows, columns) - radii) * 60))
    return (inside * np.clip(0.7 + 0.15 * texture / texture.std(), 0.2, 1.2)).astype(np.float32)


def save_picture(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((picture * 200).astype(np.uint8)).save(path)


def write(path, text):
    path.write_text(text, encoding="utf-8", newline="")
    return path


def workbook(path, merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    if merge:
        page.merge_cells(merge)
    book.save(path)
    return path


def scan(path, participant=None, *, date=None, session=None, exclusion=None, **acquisition):
    return Scan(
        opaque_name(path),
        "picture" if path.endswith((".png", ".tif")) else "volume",
        (Path("root", path),),
        Path(path),
        participant,
        session,
        Acquisition(date=date and datetime.date.fromisoformat(date), **acquisition),
        exclusion,
    )


def settings(split="participant", **labels):
    size = PreprocessSettings(height=64, width=64)
    own = {name: labels.pop(name) for name in labels.keys() & CohortSettings.model_fields.keys()}
    return CohortSettings(split=split, labels=LabelSettings(**labels), preprocess=size, **own)


def people(*ids):
    return [scan(f"{name}.nii", name) for name in ids]


def dated(**dates):
    return [
        scan(f"{name}-{date}.nii", name, date=date)
        for name, own in dates.items()
        for date in own.split()
    ]


def diagnosed(cohort):
    return [one.id for one in cohort.participants if one.is_diagnosed]


def stages(cohort):
    return {one.id: one.stage and one.stage.name for one in cohort.participants}


def rows(header, *cells):
    return "\n".join([f"ID;{header}", *(f"P{n};{cell}" for n, cell in enumerate(cells, 1))])
