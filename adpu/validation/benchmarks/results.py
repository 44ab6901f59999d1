"""results.csv and history.csv, and their tables: means over seeds, and paired tests."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock
from scipy import stats

from adpu.errors import UserError
from adpu.runs.files import read_csv, write_csv
from adpu.validation.benchmarks.experiments import SUITES, Experiment

NOT_RUN = "not run"
_MEASURES = ("accuracy", "f1", "paper_protocol_accuracy", "prior", "true_prior")

Arms = Sequence[Sequence[Experiment]]  # the experiments of an arm differ in their seed alone

_KEY = ["suite", "method", "seed", "variant"]
_NAMES = {"suite": str, "method": str, "seed": int}
_RESULTS: dict[str, type] = {
    **_NAMES,
    **dict.fromkeys(["accuracy", "f1", "prior", "true_prior", "paper_protocol_accuracy"], float),
    **{"seconds": float, "cpu_seconds": float, "epochs": int},
    **dict.fromkeys(["variant", "note", "hardware", "fingerprint"], str),
}
_HISTORY: dict[str, type] = {
    **_NAMES,
    **{"variant": str, "epoch": int, "prior": float, "accuracy": float, "best_accuracy": float},
}

# The paper's accuracies in per cent, in the order of SUITES. Each is a best epoch on the test set.
_ACCURACY: dict[str, tuple[float | None, ...]] = {
    "framework": (94.66, 93.34, 95.16, 90.47, 89.98, 73.81, 73.20),
    "supervised": (85.89, 81.84, 90.87, 86.55, 84.70, 62.47, 61.47),
    "upu": (91.57, None, 93.66, None, 88.56, None, 71.09),
    "nnpu": (93.26, None, 94.39, None, 89.07, None, 72.12),
    "self-pu": (93.86, None, 94.75, None, 89.28, None, 72.59),
    "upu-pe": (86.07, 91.22, 93.39, 89.59, 82.86, 63.87, 69.74),
    "nnpu-pe": (86.33, 92.70, 93.32, 89.66, 83.78, 55.71, 70.74),
    "upu-km1": (81.88, 74.11, 86.87, 85.77, 75.40, 65.74, 70.45),
    "nnpu-km1": (85.44, 75.23, 87.39, 88.70, 84.92, 66.46, 71.95),
    "upu-km2": (64.27, 87.80, 86.43, 86.55, 84.31, 53.28, 69.85),
    "nnpu-km2": (64.33, 89.67, 86.48, 88.98, 86.58, 50.00, 71.62),
    "upu-tice": (77.74, 62.83, 62.53, 73.62, 81.84, 65.22, 70.27),
    "nnpu-tice": (79.92, 66.09, 66.42, 73.96, 82.57, 53.86, 71.62),
    "upu-cdmm": (66.89, 68.55, 88.33, 89.28, 74.81, 64.10, 63.77),
    "nnpu-cdmm": (57.74, 71.23, 86.58, 89.95, 79.27, 66.30, 65.86),
}
_ABLATION_ON_MNIST = {
    "no-part": 91.84,
    "only-prior": 93.60,
    "only-teacher": 90.83,
    "only-sharpening": 92.05,
    "no-sharpening": 94.00,
    "no-teacher": 93.63,
    "no-prior": 91.24,
    "hard-labels": 94.72,
}
_BACKBONES_ON_CIFAR = {"backbone=mlp6": 81.81, "backbone=resnet18": 90.07}


class ResultFolder:
    """The finished experiments, so that a grid can be resumed. Several commands may add at once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def results(self) -> pd.DataFrame:
        return self._read("results.csv", _RESULTS)

    def history(self) -> pd.DataFrame:
        return self._read("history.csv", _HISTORY)

    def has(self, experiment: Experiment, fingerprint: str) -> bool:
        found = rows_of(self.results(), experiment)
        if (found["fingerprint"] != fingerprint).any():
            raise UserError(
                f"{self.path / 'results.csv'} holds '{experiment}' from other images or settings, "
                "and adpu never overwrites results. Choose another folder with --out."
            )
        return not found.empty

    def add(self, experiment: Experiment, result: dict[str, Any], epochs: list[dict]) -> None:
        with FileLock(self.path / ".lock"):
            # The result comes last: an experiment counts as done only once both are whole.
            self._put("history.csv", _HISTORY, experiment, epochs)
            self._put("results.csv", _RESULTS, experiment, [result])

    def _put(
        self, name: str, columns: dict[str, type], experiment: Experiment, rows: list[dict]
    ) -> None:
        earlier = self._read(name, columns)
        added = pd.DataFrame(experiment.key | row for row in rows).round(6)
        merged = pd.concat([earlier.drop(rows_of(earlier, experiment).index), added])
        write_csv(self.path / name, merged.sort_values(_KEY, kind="stable"))

    def _read(self, name: str, columns: dict[str, type]) -> pd.DataFrame:
        path = self.path / name
        if not path.exists():
            return pd.DataFrame(columns=list(columns)).astype(columns)
        try:
            frame = read_csv(path, columns)
            if not set(columns) <= set(frame.columns):
                raise ValueError("columns are missing")
        except (OSError, ValueError) as error:
            raise UserError(
                f"{path} is not as adpu benchmark writes it. Choose another folder with --out."
            ) from error
        return frame


def rows_of(frame: pd.DataFrame, experiment: Experiment) -> pd.DataFrame:
    return frame[(frame[_KEY] == pd.Series(experiment.key)).all(axis=1)]


def published_accuracy(suite: str, method: str, variant: str = "") -> float | None:
    """The paper's figure for an experiment, if it has one. A shortened run gets the full one's."""
    method = "framework" if method == "paper" else method
    changes = [part for part in variant.split() if not part.startswith(("epochs=", "subset="))]
    if changes:
        compared = (suite, method, len(changes)) == ("cifar", "framework", 1)
        return _BACKBONES_ON_CIFAR.get(changes[0]) if compared else None
    if method in _ACCURACY:
        return _ACCURACY[method][list(SUITES).index(suite)]
    return _ABLATION_ON_MNIST.get(method) if suite == "mnist" else None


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
        first = experiments[0]
        row = {"suite": first.suite.name, "rival": first.method, "seeds": len(gains)}
        row |= {"gain": gains.mean(), "low": np.nan, "high": np.nan, "t": np.nan, "p": np.nan}
        if gains.std() > 1e-12:
            test = stats.ttest_1samp(gains, 0)
            low, high = test.confidence_interval()
            row |= {"low": low, "high": high, "t": test.statistic, "p": test.pvalue}
        rows.append(row)
    return pd.DataFrame(rows)


def summary_markdown(summary: pd.DataFrame) -> str:
    header = ["Suite", "Method", "Seeds", "Accuracy", "F1", "Best epoch", "Paper", "Prior", "True"]
    rows, notes = [], []
    for row in summary.to_dict("records"):
        name = f"{row['method']} {row['variant']}".strip()
        if row["note"]:
            notes.append(f"{row['suite']}, {name}: {row['note']}.")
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
    return "\n\n".join([_markdown_table(header, rows), legend, *dict.fromkeys(notes)]) + "\n"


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
    return f"{_markdown_table(header, rows)}\n\n{legend}\n"


def _runs(experiments: Sequence[Experiment], results: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([rows_of(results, experiment) for experiment in experiments])


def _figure(mean: float, sd: float = np.nan, scale: float = 100, digits: int = 2) -> str:
    return " ± ".join(f"{scale * value:.{digits}f}" for value in (mean, sd) if not np.isnan(value))


def _markdown_table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
