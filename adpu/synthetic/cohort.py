"""Writing a synthetic cohort to a folder, with its planted truth beside it."""

import dataclasses
import gzip
import math
from collections.abc import Sequence
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from adpu.errors import UserError
from adpu.learn.threads import one_core_each
from adpu.runs import files
from adpu.scans.scan import Volume
from adpu.synthetic.anatomy import Anatomy, template_anatomy
from adpu.synthetic.brain import atrophy_mask, make_brain
from adpu.synthetic.people import Person, draw_people
from adpu.synthetic.records import AS_OF, History, draw_history

_LABEL_COLUMNS = ["participant_id", "diagnosed", "stage", "age", "sex", "site"]
_README = """\
This cohort is SYNTHETIC. It holds no real person, and says nothing about real patients.

adpu made it from {source}, with
seed {seed} and effect {effect:g}: {people} people, {diseased} diseased, {diagnosed} diagnosed.

scans/               one T1-weighted brain per visit, and labels.csv
truth.csv            the labels, with each person's planted severity and any other disease
atrophy_mask.nii.gz  where the disease was planted, in template space
"""
_TEMPLATE = "the MNI152 template (ICBM 2009a, McConnell Brain Imaging Centre)"
_RECORDS_README = f"""\
records/             a hospital's tables: scans.csv, codes.csv and people.csv

truth.csv has each person at their main scan, and says who was diagnosed on {AS_OF}.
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
    records: bool = False,
    anatomies: Sequence[Anatomy] = (),
) -> None:
    """Fill the new or empty folder `out`. `draw_people` and `make_brain` explain the arguments.

    With `records`, people have dated visits and diagnosis codes, and are followed for years.
    People take the `anatomies` in turn; without any, all have the template's.
    """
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
    files.require_unused(out)
    files.make_private_folder(out)
    files.make_private_folder(out / "scans")
    truth = _table_of(cohort)
    counts = {name: truth[name].sum() for name in ("diseased", "diagnosed")}
    source = f"{len(anatomies)} label maps" if anatomies else _TEMPLATE
    anatomies = anatomies or [template_anatomy()]
    truth["anatomy"] = np.arange(people) % len(anatomies)
    anatomy_of = dict(zip(truth.participant_id, truth.anatomy, strict=True))
    readme = _README.format(source=source, seed=seed, effect=effect, people=people, **counts)
    files.write_text(out / "README.txt", readme + _RECORDS_README * records)
    _write_volume(out / "atrophy_mask.nii.gz", atrophy_mask())
    visits, labels = cohort, truth[_LABEL_COLUMNS]
    if records:
        histories = {one.participant_id: draw_history(one) for one in cohort}
        visits = [one for history in histories.values() for one in history.visits.values()]
        labels = _table_of(visits)[_LABEL_COLUMNS].round(1)
        labels.insert(1, "session", [f"ses-{one.visit}" for one in visits])
        labels.insert(2, "scan_date", [day for one in histories.values() for day in one.visits])
        _write_records(out / "records", histories, labels)
        truth["diagnosed_on"] = [history.diagnosed_on for history in histories.values()]

    def write_scan(person: Person) -> None:
        name = person.participant_id + f"_ses-{person.visit}" * records
        brain = make_brain(person, effect, anatomies[anatomy_of[person.participant_id]])
        _write_volume(out / "scans" / f"{name}_T1w.nii.gz", brain)

    one_core_each(write_scan, visits)
    files.write_csv(out / "truth.csv", truth.drop(columns=["seed", "visit"]).round(3))
    files.write_csv(out / "scans" / "labels.csv", labels)


def _table_of(people: list[Person]) -> pd.DataFrame:
    return pd.DataFrame(dataclasses.asdict(one) | {"diseased": one.diseased} for one in people)


def _write_records(folder: Path, histories: dict[str, History], labels: pd.DataFrame) -> None:
    files.make_private_folder(folder)
    files.write_csv(
        folder / "scans.csv", labels[["participant_id", "session", "scan_date", "stage"]]
    )
    codes = [(name, code, day) for name, one in histories.items() for day, code in one.codes]
    files.write_csv(
        folder / "codes.csv", pd.DataFrame(codes, columns=["participant_id", "code", "date"])
    )
    people = labels.drop_duplicates("participant_id")[["participant_id", "sex", "site"]].assign(
        birth_date=[one.born for one in histories.values()],
        death_date=[one.end if one.died else None for one in histories.values()],
        follow_up_end=[one.end for one in histories.values()],
    )
    files.write_csv(folder / "people.csv", people)


def _write_volume(path: Path, volume: Volume) -> None:
    image = nib.Nifti1Image(volume.voxels.astype(np.int16), volume.affine)
    image.set_sform(image.affine, code="scanner")
    image.set_qform(image.affine, code="scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = b"synthetic brain made by adpu; not a real person"
    files.write_bytes(path, gzip.compress(image.to_bytes(), compresslevel=1, mtime=0))
