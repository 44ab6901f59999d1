"""Writing a synthetic cohort to a folder, with its planted truth beside it."""

import dataclasses
import gzip
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import nibabel as nib
import numpy as np
import pandas as pd

from adpu.errors import UserError
from adpu.preprocess.template import load_template
from adpu.runs import files
from adpu.synthetic.anatomy import atrophy_mask
from adpu.synthetic.brain import make_brain
from adpu.synthetic.people import Person, draw_people

_LABEL_COLUMNS = ["participant_id", "diagnosed", "stage", "age", "sex", "site"]
_README = """\
This cohort is SYNTHETIC. It holds no real person, and says nothing about real patients.

adpu made it from the MNI152 template (ICBM 2009a, McConnell Brain Imaging Centre), with
seed {seed} and effect {effect:g}: {people} people, {diseased} diseased, {diagnosed} diagnosed.

scans/               one T1-weighted brain per person, and labels.csv
truth.csv            the labels, with each person's planted severity and any other disease
atrophy_mask.nii.gz  where the disease was planted, in template space
"""


def make_cohort(
    out: Path,
    *,
    people: int = 200,
    prevalence: float = 0.4,
    diagnosed_share: float = 0.5,
    seed: int = 0,
    severe_only: bool = False,
    other_disease_share: float = 0.0,
    effect: float = 1.0,
) -> None:
    """Fill the new or empty folder `out`. `draw_people` and `make_brain` explain the arguments."""
    if not 0 <= effect < math.inf:
        raise UserError(f"effect is {effect}. Give 0 for no atrophy, 1 for the usual, or more.")
    cohort = draw_people(
        people,
        prevalence=prevalence,
        diagnosed_share=diagnosed_share,
        seed=seed,
        severe_only=severe_only,
        other_disease_share=other_disease_share,
    )
    files.claim_output_folder(out)
    files.make_private_folder(out / "scans")
    truth = pd.DataFrame(dataclasses.asdict(one) | {"diseased": one.diseased} for one in cohort)
    counts = {name: truth[name].sum() for name in ("diseased", "diagnosed")}
    files.write_text(
        out / "README.txt", _README.format(seed=seed, effect=effect, people=people, **counts)
    )
    _write_volume(out / "atrophy_mask.nii.gz", atrophy_mask())

    def write_scan(person: Person) -> None:
        path = out / "scans" / f"{person.participant_id}_T1w.nii.gz"
        _write_volume(path, make_brain(person, effect).voxels)

    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        list(pool.map(write_scan, cohort))
    files.write_csv(out / "truth.csv", truth.drop(columns="seed").round(3))
    files.write_csv(out / "scans" / "labels.csv", truth[_LABEL_COLUMNS])


def _write_volume(path: Path, voxels: np.ndarray) -> None:
    image = nib.Nifti1Image(voxels.astype(np.int16), load_template().affine)
    image.set_sform(image.affine, code="mni")
    image.set_qform(image.affine, code="mni")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = b"synthetic brain made by adpu; not a real person"
    files.write_bytes(path, gzip.compress(image.to_bytes(), compresslevel=1, mtime=0))
