"""What does PU learning buy as more cases hide? Prints the tables of docs/validation/learners.md.

python studies/learners.py DATA SCRATCH
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from coronal import TABLE, published
from head_only import cross_fit, features_of, kept, synthetic_pool
from prevalence import real_pool, show
from sklearn.metrics import roc_auc_score

from adpu.cohort.build import build_cohort
from adpu.cohort.settings import Sources
from adpu.preprocess.items import network_items
from adpu.settings import read_settings
from adpu.validation.benchmarks.recipes import RECIPE

DIAGNOSED, UNDIAGNOSED, DRAWS = 30, 100, 8
HIDDEN_SHARES = (0.1, 0.2, 0.4, 0.6)
DEFAULTS = read_settings({"preprocess": {"view": "coronal", "version": 1}})
PARTS = {
    "ascent": {"below_zero"},
    "teacher term": {"consistency_weight", "sharpening_weight", "sharpening_target"},
    "prior": {"prior_estimator", "anchor_share", "least_rank_slope"},
}
NAIVE = {"risk": "unlabelled_as_negative", "prior_estimator": "fixed"}
LEARNERS = {
    "adpu": {},
    **{f"the suites' {name}": RECIPE.model_dump(include=part) for name, part in PARTS.items()},
    "all three": RECIPE.model_dump(include=set().union(*PARTS.values())),
    "unlabelled means healthy": NAIVE | {"consistency_weight": 0, "sharpening_weight": 0},
}


def coronal_pool(data, scratch):
    """The rated people aged 60 or more, among whom age says nothing."""
    people = build_cohort(Sources(data / "oasis1-coronal", (data / TABLE,)), DEFAULTS).participants
    rated = published(data).query("Age >= 60").CDR.dropna()
    lobes = network_items(DEFAULTS.preprocess)
    stacks = {one.id: one.sample.stack for one in people}
    # Those with fewer slices repeat some.
    equal = [np.resize(list(lobes.of(stacks[one])), (20, *lobes.size)) for one in rated.index]
    return kept(scratch / "coronal.npy", lambda: features_of(equal, True)), rated.to_numpy()


def trial(features, severity, hidden_share, seed):
    generator, cases = np.random.default_rng(seed), DIAGNOSED + round(hidden_share * UNDIAGNOSED)
    sick, well = (generator.permutation(np.flatnonzero(x)) for x in (severity > 0, severity == 0))
    chosen = np.r_[sick[:cases], well][: DIAGNOSED + UNDIAGNOSED]
    diagnosed, truth = np.arange(len(chosen)) < DIAGNOSED, severity[chosen] > 0
    for name, changes in LEARNERS.items():
        scores, priors = cross_fit(features[chosen], diagnosed, seed, **changes)
        yield {
            "learner": name,
            "hidden": hidden_share,
            "seed": seed,
            "auc": roc_auc_score(truth[~diagnosed], scores[~diagnosed]),
            "prior error": abs(priors.mean() - truth.mean()),
            "prior spread": np.ptp(priors),
        }


def run_trials(data, scratch):
    slices = data / "alzheimer-slices", data / "alzheimer-subjects.csv"
    pools = {
        "OASIS-1": lambda: coronal_pool(data, scratch),
        "Alzheimer slices": lambda: real_pool(scratch, *slices),
        "Synthetic": lambda: synthetic_pool(scratch, 3),
    }
    for cohort, pool in pools.items():
        path = scratch / f"learners-{cohort}.csv"
        if not path.exists():
            people, cells = pool(), itertools.product(HIDDEN_SHARES, range(DRAWS))
            rows = [row for cell in cells for row in trial(*people, *cell)]
            pd.DataFrame(rows).to_csv(path, index=False)
        yield pd.read_csv(path).assign(cohort=cohort)


if __name__ == "__main__":
    trials = pd.concat(run_trials(*map(Path, sys.argv[1:])))
    figures = ["auc", "prior error", "prior spread"]
    show(trials.groupby(["cohort", "learner"], sort=False)[figures].mean())
    aucs = trials.pivot_table("auc", ["cohort", "hidden", "seed"], "learner", sort=False)
    show(aucs.sub(aucs.adpu, axis=0).groupby("cohort", sort=False).sem())
    aucs["lead"] = aucs["adpu"] - aucs["unlabelled means healthy"]
    cells = aucs.groupby(["cohort", "hidden"], sort=False)
    show(cells[["adpu", "lead"]].mean().assign(error=cells.lead.sem()))
