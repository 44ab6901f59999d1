"""Does the prevalence follow the truth? Prints the tables of docs/validation/prevalence.md.

python studies/prevalence.py SCRATCH SLICES_DIR SUBJECTS_CSV
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from head_only import SETTINGS, cross_fit, features_of, kept, synthetic_pool
from sklearn.metrics import roc_auc_score

from adpu.cohort.build import build_cohort
from adpu.cohort.settings import Sources
from adpu.evaluate.prevalence import estimate_prevalence

PREVALENCES = (0.15, 0.3, 0.5, 0.7)
STARTS = (0.2, 0.5, 0.8)
SEVERITY = {"NonDemented": 0, "VeryMildDemented": 1, "MildDemented": 2, "ModerateDemented": 3}


def real_pool(scratch, slices, table):
    cohort = build_cohort(Sources(slices, (table,)), SETTINGS)
    severity = np.array([SEVERITY[person.stage.name] for person in cohort.participants])
    return kept(
        scratch / "real.npy", lambda: features_of([one.stack.slices for one in cohort.samples])
    ), severity


def trial(features, severity, is_real, at_random, prevalence, start, seed):
    """Nobody is drawn twice, so real cohorts are smaller at the extremes: 105 to 180 people."""
    generator = np.random.default_rng(seed)
    sick, well = np.flatnonzero(severity > 0), np.flatnonzero(severity == 0)
    people = int(90 / max(prevalence, 1 - prevalence)) if is_real else 200
    cases = int(np.clip(generator.binomial(people, prevalence), people - len(well), len(sick)))
    chosen = np.r_[
        generator.permutation(sick)[:cases], generator.permutation(well)[: people - cases]
    ]
    if at_random:
        diagnosed = np.arange(people) < cases // 2
    else:
        diagnosed = severity[chosen] >= (2 if is_real else np.median(severity[sick]))
    if diagnosed.sum() < SETTINGS.folds:
        return []  # adpu refuses such a cohort
    standard, priors = cross_fit(features[chosen], diagnosed, seed, initial_prior=start)
    prior = priors.mean()
    common = {"prevalence": prevalence, "start": start, "truth": cases / people, "prior": prior}
    common["auc"] = roc_auc_score(severity[chosen] > 0, standard)
    claims = {"at random": True} if at_random else {"severe": False, "severe, misdeclared": True}
    return [
        common | {"diagnosed": name} | estimate_prevalence(standard, diagnosed, claim).as_json()
        for name, claim in claims.items()
    ]


def run_trials(scratch, slices, table):
    pools = {f"synthetic, effect {n}": synthetic_pool(scratch, n) for n in (3, 2, 1)}
    pools["real"] = real_pool(scratch, slices, table)
    for (cohort, pool), at_random in itertools.product(pools.items(), (True, False)):
        path = scratch / f"{cohort}-{at_random}.csv"
        if not path.exists():
            draws = 8 if at_random and cohort.endswith("3") else 3
            cells = itertools.product(PREVALENCES, STARTS, range(draws))
            rows = [
                row | {"cohort": cohort}
                for seed, (prevalence, start, _) in enumerate(cells, start=5000)
                for row in trial(*pool, cohort == "real", at_random, prevalence, start, seed)
            ]
            pd.DataFrame(rows).to_csv(path, index=False)
        yield pd.read_csv(path)


def show(table):
    table = table.round(3).reset_index()
    for cells in [table.columns, ["---"] * table.shape[1], *table.to_numpy()]:
        print("|", " | ".join(map(str, cells)), "|")
    print()


if __name__ == "__main__":
    trials = pd.concat(run_trials(*map(Path, sys.argv[1:])), ignore_index=True)
    trials = trials.assign(
        error=(trials.estimate - trials.truth).abs(),
        prior_error=(trials.prior - trials.truth).abs(),
        covers_cohort=trials.truth.between(trials.low, trials.high),
        covers_population=trials.prevalence.between(trials.low, trials.high),
        width=trials.high - trials.low,
    )
    figures = ["auc", "identified", "error", "prior_error", "covers_cohort", "covers_population"]
    groups = trials.groupby(["cohort", "diagnosed"], sort=False)
    show(groups[[*figures, "width"]].mean().assign(trials=groups.size()))
    separable = trials[trials.cohort.str.endswith("3") & (trials.diagnosed == "at random")]
    for factor in ("start", "prevalence"):
        show(separable.groupby(factor)[figures[1:]].mean())
    show(trials[trials.identified].groupby(["cohort", "diagnosed"])[figures[2:]].mean())
    real = trials[trials.cohort == "real"].groupby(["diagnosed", "prevalence"])
    show(real[["prior", "cross_check", "high"]].mean())
