"""The regimes that are simulated, and the table of how often each interval held the truth."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtr

from adpu.validation.coverage.cohorts import Regime
from adpu.validation.coverage.trials import Population, run_trial

LEAST_COVERAGE = 0.92
MOST_FALSE_CLAIMS = 0.05
_LUCK = 0.005  # a shortfall likelier than this may be the simulation's own noise
_FEWEST_TRIALS = 50  # with an interval, for a regime to be judged on it

# Each with the number of further trials that run the audit alone.
FULL = (
    (Regime(100, 0.3, "random", "none", 1.2, 150), 0),
    (Regime(100, 0.6, "severe first", "age", 2, 200), 0),
    (Regime(100, 0.6, "random", "site", 2, 150, recall=0.8), 0),
    (Regime(200, 0.5, "severe first", "none", 1.1, 200), 0),
    (Regime(200, 0.4, "random", "none", 5, 150), 0),
    (Regime(400, 0.25, "severe first", "site", 1.5, 150, flag_top=30), 0),
    (Regime(400, 0.25, "severe first", "age", 1.5, 150, for_age=True), 0),
    (Regime(1000, 0.02, "random", "none", 2.5, 150), 0),
    (Regime(2000, 0.05, "random", "none", 4.5, 150, recall=0.9), 0),
    (Regime(5000, 0.02, "severe first", "none", 1.5, 120, flag_top=500), 100),
    (Regime(10_000, 0.01, "random", "age", 1.5, 200, flag_top=1000), 0),
    (Regime(10_000, 0.3, "random", "none", 4, 100), 200),
    (Regime(100, 0.3, "random", "none", 0, 250), 0),
    (Regime(400, 0.42, "random", "site", 0, 200), 0),
    (Regime(1000, 0.2, "random", "age", 0, 150), 0),
)
QUICK = (
    (Regime(200, 0.5, "severe first", "none", 1.1, 100), 0),
    (Regime(300, 0.3, "random", "age", 4, 50, for_age=True), 0),
    (Regime(400, 0.42, "random", "site", 0, 50), 0),
    (Regime(5000, 0.017, "severe first", "none", 1.5, 0, flag_top=500), 80),
)

_RIVAL = r"rivals\.\w+\."
# The first pattern to match a figure's path in summary.json gives its row.
_TITLES = {
    r"comparable\.pooled_excess": "Pooled AUC minus the comparable",
    r"comparable\.auc_against": "Comparable AUC, diagnosed against undiagnosed",
    r"comparable\.auc_among": "Comparable AUC, the undiagnosed",
    r"comparable\.auc": "Comparable AUC, everyone",
    r"metrics\.auc": "Pooled AUC, everyone",
    r"metrics_among_undiagnosed\.auc": "Pooled AUC, the undiagnosed",
    r".*auc_against_unlabelled": "Pooled AUC, diagnosed against undiagnosed",
    r".*corrected_auc": "AUC corrected by a given prevalence",
    r"age_trend": "Correlation of score and age",
    r"stages\w*\.healthy|false_alarms_in": "False alarm rate",
    r"false_alarms_by_decade": "False alarms by decade of age",
    r"sensitivity_at_90": "Sensitivity at 90% specificity",
    r"stages_among_undiagnosed": "Detection by stage, the undiagnosed",
    r"stages": "Detection by stage, the diagnosed and everyone",
    r"metrics\w*\.(sensitivity|specificity)": "Sensitivity and specificity",
    r"metrics\w*\.(accuracy|precision|f1)": "Accuracy, precision and F1",
    r"without_reference\.recall": "Recall on the diagnosed, and on the hidden",
    r"without_reference\.share": "Share flagged",
    _RIVAL + r".*equal_false_alarms.*advantage": "Lead in detection at equal false alarms",
    _RIVAL + r".*equal_false_alarms": "Detection at equal false alarms",
    _RIVAL + r"stages": "A rival's rates at its own threshold",
    r"rivals\.unlabelled_as_healthy.*advantage": "Lead in AUC over “unlabelled means healthy”",
    r"rivals\.tissue_volume.*advantage": "Lead in AUC over tissue volume",
    r"rivals\.medial_temporal.*advantage": "Lead in AUC over the medial temporal measure",
    r"rivals\.age.*advantage": "Lead in AUC over age alone",
    _RIVAL + r"(auc|.*\.(rival|network))$": "AUCs in the comparisons with rivals",
    r"confounds\.auc_within_sites": "AUC within sites",
    r"confounds\.adjusted_auc": "AUC after removing the metadata",
    r"confounds\.metadata_only": "Metadata alone, and the lead over it",
    r"confounds\.subgroups.*auc": "AUC in a subgroup",
    r"confounds\.subgroups": "Share flagged in a subgroup",
    r"other_diagnoses": "Share flagged with another diagnosis",
    r"later_diagnosis\.auc": "Later diagnosis: comparable AUC",
    r"later_diagnosis\.(pooled|age|lead)": "Later diagnosis: pooled AUC, age alone, and the lead",
    r"later_diagnosis\.share": "Later diagnosis: share flagged",
    r"later_diagnosis\.groups": "Later diagnosis: cumulative incidence",
    r"later_diagnosis\.hazard": "Later diagnosis: hazard ratio",
    r"columns\.added\.advantage": "Your column: what the score adds",
    r"columns\.added": "Your column: AUCs of the regressions",
    r"columns\..*advantage": "Your column: the score's lead",
    r"columns": "Your column: its AUC, and the score's",
    r"kappa\.verdict": "Kappa of two reviewers' verdicts",
    r"kappa\.grade": "Weighted kappa of their MTA grades",
    r"prior\.estimate": "Prevalence from the scores, if identified",
    r"prior\.range": "Prevalence from the scores, as a range",
    r"calibration": "Top bin of the reliability plot",
    r"audit\.(prevalence|undiagnosed_cases)": "Audit: prevalence and cases",
    r"audit\.sensitivity": "Audit: sensitivity",
    r"audit\.positive": "Audit: positive predictive value",
    r"reflagged\.(sensitivity|positive)": "Audit: both, under flags changed since the draw",
    r"reflagged": "",
    r"second round": "Audit: all, with a second round if few cases were found",
}


@dataclass(frozen=True)
class Coverage:
    intervals: pd.DataFrame  # by figure and regime: trials, coverage and width
    claims: pd.DataFrame  # by regime with no signal: trials, and the share that made each claim

    def shortfalls(self) -> list[str]:
        """Those that the simulation's own noise can't explain."""
        found = [
            f"{figure} covers {row.coverage:.0%} in: {regime}"
            for (figure, regime), row in self.intervals.iterrows()
            if bdtr(round(row.coverage * row.trials), int(row.trials), LEAST_COVERAGE) < _LUCK
        ]
        return found + [
            f"{claim} in {share:.0%} of: {regime}"
            for regime, row in self.claims.iterrows()
            for claim, share in row.drop("trials").items()
            if bdtr(round((1 - share) * row.trials), int(row.trials), 1 - MOST_FALSE_CLAIMS) < _LUCK
        ]

    def markdown(self) -> str:
        regimes = list(dict.fromkeys(self.intervals.index.get_level_values("regime")))
        letters = {regime: chr(ord("A") + place) for place, regime in enumerate(regimes)}
        cells = self.intervals.apply(
            lambda row: f"{100 * row.coverage:.0f} ({row.width:.2f})", axis=1
        )
        titles = [title for title in _TITLES.values() if title in cells.index]
        grid = cells.unstack().reindex(index=titles, columns=regimes).fillna("–")
        trials = self.intervals.trials.groupby("regime").max()
        claims = self.claims.drop(columns="trials").map("{:.1%}".format)
        return "\n".join(
            [
                _table(
                    ["Regime", "Cohort", "Trials"], [[v, k, trials[k]] for k, v in letters.items()]
                ),
                _table(
                    ["Coverage in % (mean width)", *letters.values()], grid.reset_index().to_numpy()
                ),
                _table(
                    ["With no signal", *claims],
                    claims.rename(index=letters).reset_index().to_numpy(),
                ),
            ]
        )


def simulate(
    regimes: Sequence[tuple[Regime, int]], seed: int, advance: Callable[[int, int], None]
) -> Coverage:
    tables, claims, done = {}, {}, 0
    total = sum(regime.trials + audits for regime, audits in regimes)
    for number, (regime, audits) in enumerate(regimes):
        generator, rows, said = np.random.default_rng([seed, number]), [], []
        population = Population(regime, generator) if regime.trials else None
        for trial in range(regime.trials + audits):
            outcomes, claimed = run_trial(
                regime, population if trial < regime.trials else None, generator
            )
            rows += [(trial, *outcome) for outcome in outcomes]
            said += [claimed] if claimed else []
            advance(done := done + 1, total)
        tables[str(regime)] = _tally(pd.DataFrame(rows, columns=["trial", *outcomes[0]._fields]))
        if not regime.effect:
            claims[str(regime)] = {"trials": len(said), **pd.DataFrame(said).mean()}
    intervals = pd.concat(tables, names=["regime"]).swaplevel()
    return Coverage(intervals, pd.DataFrame.from_dict(claims, orient="index"))


def _tally(rows: pd.DataFrame) -> pd.DataFrame:
    by_path = rows.groupby("path").value
    truth = rows.truth.fillna(by_path.transform("mean"))
    rows = rows.assign(
        figure=rows.path.map({path: _title(path) for path in rows.path.unique()}),
        covered=(rows.low - 1e-9 <= truth) & (truth <= rows.high + 1e-9),
        width=rows.high - rows.low,
    )[rows.truth.notna() | (by_path.transform("size") >= _FEWEST_TRIALS)]
    table = (
        rows[rows.figure != ""]
        .groupby("figure")
        .agg(trials=("trial", "nunique"), coverage=("covered", "mean"), width=("width", "mean"))
    )
    return table[table.trials >= _FEWEST_TRIALS]


def _title(path: str) -> str:
    for pattern, title in _TITLES.items():
        if re.match(pattern, path):
            return title
    raise KeyError(f"the interval {path} has no row in the table of coverage")


def _table(header: Sequence[object], rows: Sequence[Sequence[object]] | np.ndarray) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
