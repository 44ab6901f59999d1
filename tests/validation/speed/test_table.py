import numpy as np
import pandas as pd
import pytest

from adpu.validation.speed.table import holdouts_markdown, speed_markdown, summarise_speed


def laps(name, seconds, aucs, holdout=1):
    seconds = np.array(seconds, dtype=float)
    return pd.DataFrame(
        {
            "contender": name,
            "holdout": holdout,
            "epoch": np.arange(len(seconds)),
            "past_warmup": np.arange(len(seconds)) > 1,
            "seconds": seconds,
            "network_seconds": seconds * (np.arange(len(seconds)) > 0),
            "auc": [np.nan, *aucs],
        }
    )


@pytest.fixture
def table():
    return summarise_speed(
        pd.concat(
            [
                laps("a", [10, 50, 100, 140], [0.60, 0.79, 0.80]),
                laps("b", [0, 40, 60, 100], [0.60, 0.90, 0.77]),
                laps("c", [12, 1, 3, 4], [0.85, 0.70, 0.785]),
            ]
        )
    )


def test_an_epoch_leaves_out_the_set_up_and_the_warm_up(table):
    assert table["epoch_seconds"].tolist() == [120, 80, 3.5]
    assert table.loc["b", "epoch_seconds_gain"] == 1.5


def test_the_time_to_an_auc_counts_the_set_up_and_no_lucky_epoch(table):
    assert table.loc[["a", "c"], "seconds_to_auc"].tolist() == [160, 20]
    assert table.loc["c", "seconds_to_auc_gain"] == 8
    assert "not reached" in speed_markdown(table).splitlines()[3]


def test_matching_a_yardstick_at_chance_is_no_gain():
    table = summarise_speed(
        pd.concat([laps("a", [1, 50, 50], [0.4, 0.55]), laps("c", [1, 1, 1], [0.9, 0.9])])
    )
    assert table["seconds_to_auc_gain"].isna().all()
    assert "(a) is near chance" in speed_markdown(table)


def test_the_network_share_counts_the_set_up(table):
    assert table.loc["c", "network_share"] == pytest.approx(8 / 20)


def test_holdouts_are_averaged_before_the_time_to_an_auc_is_read_off():
    both = pd.concat(
        [
            laps("a", [0, 40, 60], [0.6, 0.9], holdout=1),
            laps("a", [0, 60, 140], [0.6, 0.7], holdout=2),
            laps("b", [0, 40, 50], [0.6, 0.8], holdout=1),
            laps("b", [0, 40, 70], [0.6, 0.8], holdout=2),
            laps("c", [2, 1, 1], [0.7, 0.8], holdout=1),
            laps("c", [4, 1, 1], [0.8, 0.8], holdout=2),
        ]
    )
    assert summarise_speed(both).loc["c", "seconds_to_auc_gain"] == 150 / 5
    assert [" ".join(line.split()) for line in holdouts_markdown(both).splitlines()[2:]] == [
        "| 1 | 0.90 | 0.80 | 0.80 | 1.20× | not reached |",
        "| 2 | 0.70 | 0.80 | 0.80 | 2.00× | 5.0 s (40.00×) |",
    ]
