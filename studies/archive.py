"""Train on a hard synthetic archive, and print the tables of docs/validation/archive.md.

DATA holds IXI's label maps. The archive and the runs are kept in SCRATCH, so a stopped study goes
on where it was.
"""

import argparse
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import logit
from segmenter.anatomies import load_subjects
from sklearn.metrics import roc_auc_score

import adpu
from adpu.anatomy.geometry import resample, to_itk
from adpu.anatomy.measures import MEASURES
from adpu.cohort.build import build_cohort
from adpu.cohort.participants import Cohort, Diagnosed
from adpu.cohort.settings import Sources
from adpu.explain.maps import Explainer
from adpu.learn.age_matching import Demographics
from adpu.preprocess.coronal import BRAIN_SHAPE, OVERVIEW_TO_MNI
from adpu.present.maps import MapChoice
from adpu.runs.folder import RunFolder
from adpu.runs.run_scans import RunScans
from adpu.score.joining import TrainingPeople
from adpu.score.prevalence import diseased_share
from adpu.settings import Settings
from adpu.synthetic.brain import atrophy_mask
from adpu.synthetic.cohort import make_cohort
from adpu.synthetic.people import SITES

SUPERVISED = {"risk": "unlabelled_as_negative", "surrogate": "logistic"}
SUPERVISED |= {"prior_estimator": "fixed", "sharpening_weight": 0}


def variants(truth: pd.DataFrame) -> dict[str, pd.Index]:
    """Say who is diagnosed in each."""
    cases, count = truth[truth.diseased], truth.diagnosed.sum()
    at_random = cases[cases.diagnosed].sample(frac=1, random_state=0).index
    chance = np.where(cases.site == SITES[1], 30, 1) * np.random.default_rng(0).random(len(cases))
    return {
        "random": at_random,
        "random, a third as many": at_random[: count // 3],
        "random, a tenth as many": at_random[: count // 10],
        "severe first": cases.severity.nlargest(count).index,
        "mostly one scanner": cases.index[np.argsort(-chance)[: count * 5 // 6]],
        "every label": cases.index,
    }


def trained(cohort: Cohort, truth: pd.DataFrame, name: str, scratch: Path) -> adpu.Run:
    """Run `adpu train` with these diagnoses, and those who share a label map in one fold."""
    diagnosed, out = variants(truth)[name], scratch / name.replace(",", "").replace(" ", "-")
    people = tuple(
        replace(
            one,
            group=str(truth.anatomy[one.id]),
            diagnosed=Diagnosed.YES if one.id in diagnosed else Diagnosed.UNKNOWN,
        )
        for one in cohort.participants
    )
    config = {"learner": SUPERVISED, "train_rival": False} if name == "every label" else {}
    options = {"config": config, "diagnosed_at_random": name.startswith("random"), "resume": True}
    cohort = replace(cohort, participants=people)
    # Given every label, each map has a case, so the folds can't be dealt by diagnosis.
    folds = np.array([truth.anatomy[one.id] % 5 + 1 for one in people])
    with (
        patch("adpu.workflows.train.build_cohort", return_value=cohort),
        patch("adpu.workflows.train.split_cohort", return_value=[folds])
        if name == "every label"
        else nullcontext(),
    ):
        return adpu.train(scratch / "archive" / "scans", out=out, **options)


def single_measures(run: adpu.Run, people: pd.DataFrame) -> dict[str, float]:
    """Give each measure's AUC among the undiagnosed, for head size, age, sex and scanner."""
    table = run.measures.set_index("participant").loc[people.index, list(MEASURES)]
    volumes = [name for name in table if name.endswith("_ml") and name != "intracranial_ml"]
    table[volumes] = table[volumes].div(table.intracranial_ml, axis=0)
    facts = Demographics(
        *(x.to_numpy() for x in (people.age, (people.sex == "M") * 1.0, people.site))
    )
    peers = TrainingPeople(facts, people.diagnosed.to_numpy(), np.ones(len(people)), True)
    found = {}
    for name, column in table.fillna(table.median()).items():
        standard = peers.norm_of(column.to_numpy()).standardise(column.to_numpy(), facts)
        auc = roc_auc_score(people.diseased[~people.diagnosed], standard[~people.diagnosed])
        found[name] = max(auc, 1 - auc)
    return found


def figures(run: adpu.Run, supervised: adpu.Run, truth: pd.DataFrame) -> dict[str, float]:
    people = run.participants.set_index("participant").query("~outside_age_range")
    people = people.join(truth[["diseased", "spares_hippocampus"]])
    people["every_label"] = supervised.participants.set_index("participant").score
    hidden, measures = people[~people.diagnosed], single_measures(run, people)
    cases, healthy = hidden[hidden.diseased], hidden[~hidden.diseased]
    sparing = hidden[~hidden.diseased | hidden.spares_hippocampus]
    found = {"Diagnosed": people.diagnosed.sum(), "Hippocampus": measures["hippocampus_ml"]}
    volumes = run.measures.set_index("participant").loc[people.index]
    smallness = -volumes.hippocampus_ml / volumes.intracranial_ml
    found["Hippocampus of everyone, for head size alone"] = roc_auc_score(
        people.diseased, smallness.fillna(smallness.median())
    )
    for name in ("score", "network_score", "medial_temporal_score", "naive_score", "every_label"):
        found[f"AUC of {name}"] = roc_auc_score(hidden.diseased, hidden[name])
    found["Best single measure"] = max(*measures.values(), found["AUC of medial_temporal_score"])
    for name in ("score", "medial_temporal_score"):
        found[f"Sparing cases, {name}"] = roc_auc_score(sparing.diseased, sparing[name])
    for name in ("flagged", "naive_flagged"):
        found |= {f"Cases {name}": cases[name].mean(), f"Healthy {name}": healthy[name].mean()}
    by_scanner = logit(healthy.score).groupby(healthy.site).mean()
    found["Healthy: widest gap between scanners, in SDs"] = np.ptp(by_scanner)
    found["True prevalence"] = people.diseased.mean()
    if share := run.summary["prior"]["in_age_range"]:
        found |= {f"Prevalence, {end}": share[end] for end in ("value", "low", "high")}
    return found | {"Prior in training": run.summary["prior"]["used_in_training"]}


def redrawn_prevalence(run: adpu.Run, truth: pd.DataFrame, draws: int = 300) -> pd.DataFrame:
    """Draw new cohorts from the run's held-out scores, and diagnose 40% of their cases."""
    people = run.participants.query("~outside_age_range")
    standard, ill = logit(people.score.to_numpy()), truth.diseased[people.participant].to_numpy()
    random, rows = np.random.default_rng(0), []
    for prevalence in np.repeat([0.15, 0.3, 0.5], draws):
        diseased = random.random(len(people)) < prevalence
        scores = np.where(diseased, *(random.choice(standard[k], len(ill)) for k in (ill, ~ill)))
        found = diseased_share(scores, diseased & (random.random(len(ill)) < 0.4))
        covers, error = found.low <= prevalence <= found.high, found.value - prevalence
        rows.append((prevalence, error, abs(error), covers, found.high - found.low))
    names = ["prevalence", "bias", "error", "covers", "width"]
    return pd.DataFrame(rows, columns=names).groupby("prevalence").mean()


def colour_where_planted(run: adpu.Run, truth: pd.DataFrame) -> str:
    """Give the share of 40 undiagnosed cases' maps in the planted regions, and chance's."""
    folder = RunFolder(run.path)
    explainer, choice = Explainer(folder, RunScans(folder)), MapChoice.for_run(folder)
    people = run.participants.join(truth.diseased, on="participant").query("diseased & ~diagnosed")
    mask, shares = atrophy_mask(), []
    for name in people.participant.sample(min(40, len(people)), random_state=0):
        found = explainer.map_of(name, choice)
        if found.heat.shape[1:] != BRAIN_SHAPE[1:]:
            return "The network saw only the lobes."
        planted = resample(to_itk(mask), OVERVIEW_TO_MNI, found.heat.shape) > 0.5
        brain = found.slices > 0.05
        shares.append(
            [found.heat[planted & brain].sum() / found.heat[brain].sum(), planted[brain].mean()]
        )
    return "Maps: {:.0%} where planted, and {:.0%} by chance.".format(*np.nanmean(shares, axis=0))


def main(data: Path, scratch: Path, people: int) -> None:
    archive = scratch / "archive"
    if not (archive / "truth.csv").exists():
        anatomies = [one.anatomy for one in load_subjects(data)]
        make_cohort(
            archive, people=people, prevalence=0.25, diagnosed_share=0.4, anatomies=anatomies
        )
    truth = pd.read_csv(archive / "truth.csv", index_col="participant_id")
    cohort = build_cohort(Sources(archive / "scans"), Settings())
    runs = {name: trained(cohort, truth, name, scratch) for name in variants(truth)}
    supervised = runs.pop("every label")
    table = pd.DataFrame({name: figures(run, supervised, truth) for name, run in runs.items()})
    print(table.round(3).to_string(), redrawn_prevalence(runs["random"], truth).round(3), sep="\n")
    print(colour_where_planted(runs["random"], truth))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--people", type=int, default=3000)
    main(**vars(parser.parse_args()))
