"""Means over seeds, paired tests, and their tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from adpu.validation.benchmarks.experiments import Experiment
from adpu.validation.benchmarks.published import published_accuracy
from adpu.validation.benchmarks.results import rows_of

NOT_RUN = "not run"
_MEASURES = ("accuracy", "f1", "paper_protocol_accuracy", "prior", "true_prior")

Arms = Sequence[Sequence[Experiment]]  # the experiments of an arm differ in their seed alone


def summarise(arms: Arms, results: pd.DataFrame) -> pd.DataFrame:
    """A row per arm. Rates run from 0 to 1; a standard deviation needs two seeds."""
    rows = []
    for experiments in arms:
        found, first = _runs(experiments, results), experiments[0]
        row: dict[str, object] = {name: first.key[name] for name in ("suite", "method", "variant")}
        row["seeds"] = len(found)
        for name in _MEASURES:
            row |= {name: found[name].mean(), f"{name}_sd": found[name].std()}
        published = published_accuracy(first.suite.name, first.method, str(first.variant))
        row["published_accuracy"] = np.nan if published is None else published / 100
        row["note"] = "; ".join(dict.fromkeys(filter(None, found["note"])))
        rows.append(row)
    return pd.DataFrame(rows).drop(columns="true_prior_sd")


def paired_tests(arms: Arms, results: pd.DataFrame) -> pd.DataFrame:
    """The first arm's accuracy minus each other's, over the seeds that both have.

    Two-sided t-tests, not corrected for their number, with 95% intervals.
    """
    ours, *rivals = (
        _runs(experiments, results).set_index("seed")["accuracy"] for experiments in arms
    )
    rows = []
    for experiments, theirs in zip(arms[1:], rivals, strict=True):
        gains = (ours - theirs).dropna()
        row = {
            "suite": experiments[0].suite.name,
            "rival": experiments[0].method,
            "seeds": len(gains),
        }
        row |= {"gain": gains.mean(), "low": np.nan, "high": np.nan, "t": np.nan, "p": np.nan}
        if gains.std() > 1e-12:
            test = stats.ttest_1samp(gains, 0)
            low, high = test.confidence_interval()
            row |= {"low": low, "high": high, "t": test.statistic, "p": test.pvalue}
        rows.append(row)
    return pd.DataFrame(rows)


def summary_markdown(summary: pd.DataFrame) -> str:
    header = ["Suite", "Method", "Seeds", "Accuracy", "F1", "Best epoch", "Paper", "Prior", "True"]
    rows = []
    notes: dict[str, None] = {}
    for row in summary.to_dict("records"):
        name = f"{row['method']} {row['variant']}".strip()
        if row["note"]:
            notes[f"{row['suite']}, {name}: {row['note']}."] = None
        rows.append(
            [
                *(row["suite"], name, str(row["seeds"])),
                _figure(row["accuracy"], row["accuracy_sd"]) or NOT_RUN,
                _figure(row["f1"], row["f1_sd"]),
                _figure(row["paper_protocol_accuracy"], row["paper_protocol_accuracy_sd"]),
                _figure(row["published_accuracy"]),
                _figure(row["prior"], row["prior_sd"], scale=1, digits=3),
                _figure(row["true_prior"], scale=1, digits=3),
            ]
        )
    legend = (
        "Accuracy and F1 are the last epoch's, in per cent, as mean ± sd over seeds. Best epoch is "
        "the paper's protocol: it picks an epoch by test labels, which a user doesn't have."
    )
    return "\n\n".join([markdown_table(header, rows), legend, *notes]) + "\n"


def tests_markdown(tests: pd.DataFrame) -> str:
    rows = [
        [
            *(row["suite"], row["rival"], str(row["seeds"]), _figure(row["gain"]) or NOT_RUN),
            " to ".join(filter(None, map(_figure, (row["low"], row["high"])))),
            _figure(row["t"], scale=1),
            "" if np.isnan(row["p"]) else f"{row['p']:.2g}",
        ]
        for row in tests.to_dict("records")
    ]
    header = ["Suite", "Rival", "Seeds", "Gain in points", "95% interval", "t", "p"]
    legend = "Two-sided, on last-epoch accuracy, not corrected for the number of tests."
    return f"{markdown_table(header, rows)}\n\n{legend}\n"


def _runs(experiments: Sequence[Experiment], results: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([rows_of(results, experiment) for experiment in experiments])


def _figure(mean: float, sd: float = np.nan, scale: float = 100, digits: int = 2) -> str:
    return " ± ".join(f"{scale * value:.{digits}f}" for value in (mean, sd) if not np.isnan(value))


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
