"""From the timings of each epoch to the ratios that the speed benchmark reports."""

import numpy as np
import pandas as pd

from adpu.validation.benchmarks.tables import markdown_table

YARDSTICK = "a"
AUC_MARGIN = 0.02
_LEAST_AUC = 0.6  # matching a yardstick that has learned nothing is no gain
CONTENDERS = {
    "a": "Straightforward, fp32",
    "b": "adpu at the same settings, fp32",
    "b-bf16": "adpu at the same settings, bf16",
    "c": "adpu's defaults",
    "d": "Bare forward and backward pass",
}


def summarise_speed(epochs: pd.DataFrame) -> pd.DataFrame:
    """`epochs` has a row per holdout, contender and epoch; epoch 0 is the set-up."""
    epochs = epochs.groupby(["contender", "epoch", "past_warmup"], as_index=False).mean()
    goal = epochs.loc[epochs["contender"] == YARDSTICK, "auc"].iloc[-1] - AUC_MARGIN
    if goal < _LEAST_AUC:
        goal = np.nan
    rows = {
        name: {
            "epoch_seconds": own.loc[own["past_warmup"], "seconds"].mean(),
            "network_share": own["network_seconds"].sum() / own["seconds"].sum(),
            "auc": own["auc"].iloc[-1],
            "seconds_to_auc": _seconds_to_stay_above(own, goal),
            "total_seconds": own["seconds"].sum(),
        }
        for name, own in epochs.groupby("contender")
    }
    table = pd.DataFrame.from_dict(rows, orient="index")
    for name in ("epoch_seconds", "seconds_to_auc"):
        table[f"{name}_gain"] = table[name][YARDSTICK] / table[name]
    return table


def speed_markdown(table: pd.DataFrame) -> str:
    header = ["", "Version", "An epoch", "To (a)'s AUC", "All epochs", "Last AUC", "In network"]
    rows = []
    for name, row in table.iterrows():
        learns = not np.isnan(row["auc"])
        rows.append(
            [
                *(str(name), CONTENDERS[str(name)], _with_gain(row, "epoch_seconds")),
                _to_auc(table, str(name)) if learns else "",
                f"{row['total_seconds']:.0f} s",
                *([f"{row['auc']:.2f}", f"{row['network_share']:.0%}"] if learns else ["", ""]),
            ]
        )
    return markdown_table(header, rows)


def holdouts_markdown(epochs: pd.DataFrame) -> str:
    """Each holdout alone, which shows how much of a difference is noise."""
    rows = []
    for holdout, own in epochs.groupby("holdout"):
        table = summarise_speed(own)
        aucs = [f"{table['auc'][name]:.2f}" for name in ("a", "b", "c")]
        gain = f"{table['epoch_seconds_gain']['b']:.2f}×"
        rows.append([str(holdout), *aucs, gain, _to_auc(table, "c")])
    header = ["Holdout", "(a)'s AUC", "(b)'s", "(c)'s", "(b)'s gain an epoch", "(c) to (a)'s AUC"]
    return markdown_table(header, rows)


def _to_auc(table: pd.DataFrame, name: str) -> str:
    if table["seconds_to_auc"].isna()[YARDSTICK]:
        return "(a) is near chance"
    return _with_gain(table.T[name], "seconds_to_auc") or "not reached"


def _seconds_to_stay_above(own: pd.DataFrame, goal: float) -> float:
    """A lucky early epoch doesn't count: no later one may fall short."""
    stays = (own["auc"] >= goal)[::-1].cummin()[::-1]
    return float(own["seconds"].cumsum()[stays].min())


def _with_gain(row: pd.Series, name: str) -> str:
    return "" if np.isnan(row[name]) else f"{row[name]:.1f} s ({row[f'{name}_gain']:.2f}×)"
