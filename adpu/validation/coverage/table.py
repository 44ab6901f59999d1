"""Tabulate how often each interval held the truth, in several simulated regimes."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.special import bdtr

from adpu.validation.coverage.cohorts import Regime
from adpu.validation.coverage.trials import Population

LEAST_COVERAGE = 0.92
REGIMES = (
    Regime(200, 0.5, "severe first", "none", 1.1),
    Regime(400, 0.4, "random", "age", 1.5),
    Regime(120, 0.5, "random", "none", 1.5, recall=0.8),
    Regime(400, 0.3, "severe first", "site", 1.5, flag_top=60),
    Regime(300, 0.3, "random", "none", 2.5),
    Regime(2000, 0.06, "severe first", "none", 1.5, flag_top=200),
    Regime(400, 0.4, "random", "site", 0, flag_top=100),
)
_MOST_PER_TRIAL = 500  # of the population's people
_LUCK = 0.001  # a shortfall likelier than this may be the simulation's own noise
_FEWEST_EXPECTED = 5  # on either side of a share; with fewer, no interval has a steady coverage
# The first pattern to match a figure's path in summary.json gives its row.
_TITLES = {
    r"audit.prevalence": "Audit: prevalence",
    r"audit": "Audit: sensitivity and predictive value",
    r"prior": "Prevalence from the scans",
    r"kappa": "Kappa",
    r"calibration_slope": "Calibration slope",
    r"brier": "Brier score",
    r"correlation": "Correlation with age",
    r"hazard_ratio": "Hazard ratio",
    r"incidence": "Cumulative incidence",
    r"metadata_only|column.added": "Cross-validated regressions",
    r"equal_false_alarms.*advantage": "Lead at equal false alarms",
    r"equal_false_alarms.*rival$|at_90": "Sensitivity at a set specificity",
    r"advantage|excess|lead_over": "Difference of AUCs",
    r"against_unlabelled|corrected_auc": "AUC by diagnosis",
    r"auc$|auc_among|auc_within|(comparable|alone|among_undiagnosed)\.(network|rival)": "AUC",
    r"undiagnosed.sensitivity": "Sensitivity",
    r"undiagnosed.specificity": "Specificity",
    r"recall_on_diagnosed": "Diagnosed flagged",
    r"share_of_undiagnosed": "Undiagnosed flagged",
    r"": "Other rates",
}


def simulate(
    regimes: Sequence[Regime], trials: int, seed: int, advance: Callable[[int, int], None]
) -> pd.DataFrame:
    """Give the `coverage` and its number of `trials`, by figure and regime."""
    tables = {}
    for number, regime in enumerate(regimes):
        size = trials * min(regime.people, _MOST_PER_TRIAL)
        population, rows = Population(regime, size, np.random.default_rng([seed, number])), []
        for trial in range(trials):
            rows += [row | {"trial": trial} for row in population.trial()]
            advance(number * trials + trial + 1, len(regimes) * trials)
        tables[str(regime)] = _tally(pd.DataFrame(rows))
    table = pd.concat(tables, names=["regime"]).reset_index()
    return table[table.trials > trials / 2]


def _tally(rows: pd.DataFrame) -> pd.DataFrame:
    titles = {
        path: next(title for pattern, title in _TITLES.items() if re.search(pattern, path))
        for path in rows.path.unique()
    }
    rows = rows.assign(
        figure=rows.path.map(titles),
        covered=rows.truth.between(rows.low - 1e-9, rows.high + 1e-9),
        expected=rows.n * np.minimum(rows.truth, 1 - rows.truth),
    )
    is_share = ~rows.path.str.contains(
        "advantage|excess|lead_|slope|kappa|_ratio|brier|correlation"
    )
    rows = rows[~is_share | (rows.groupby("path").expected.transform("mean") >= _FEWEST_EXPECTED)]
    by_truth = rows.groupby(["figure", "of"])
    both = by_truth.agg(trials=("trial", "nunique"), coverage=("covered", "mean"))
    return both.groupby("figure").min()


def shortfalls(table: pd.DataFrame) -> list[str]:
    """Name the coverages that are too low for the simulation's own noise to explain.

    Scores learnt from noise depend on each other's labels, so that regime is shown but not judged.
    """
    luck = bdtr((table.coverage * table.trials).round(), table.trials, LEAST_COVERAGE)
    short = table[(luck < _LUCK) & ~table.regime.str.contains("no signal")].itertuples()
    return [f"{row.figure} covers {row.coverage:.0%} in: {row.regime}" for row in short]


def markdown(table: pd.DataFrame) -> str:
    letters = {regime: chr(ord("A") + at) for at, regime in enumerate(table.regime.unique())}
    grid = table.pivot(index="figure", columns="regime", values="coverage")[list(letters)]
    grid = (100 * grid).map("{:.0f}".format, na_action="ignore").fillna("–")
    lines = [["Coverage in %", *letters.values()], ["---"] * (len(letters) + 1), *grid.itertuples()]
    key = "".join(f"- {letter}: {regime}\n" for regime, letter in letters.items())
    return key + "\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
