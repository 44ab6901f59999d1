import pandas as pd
import pytest

from adpu.validation.benchmarks.experiments import SUITES, Experiment, Variant
from adpu.validation.benchmarks.results import (
    paired_tests,
    published_accuracy,
    summarise,
    summary_markdown,
)

ARMS = [
    [Experiment(SUITES["fashion"], method, seed, Variant()) for seed in range(4)]
    for method in ("framework", "nnpu", "upu")
]


def results():
    scores = [(0, 0, 0.90), (0, 1, 0.92), (0, 2, 0.94), (1, 2, 0.91), (1, 0, 0.89), (1, 1, 0.90)]
    rows = [ARMS[arm][seed].key | {"accuracy": value} for arm, seed, value in scores]
    rows.append(rows[0] | {"variant": "epochs=1", "accuracy": 0.5})
    rest = dict.fromkeys(["f1", "paper_protocol_accuracy", "prior", "true_prior"], 0.4)
    return pd.DataFrame(rows).assign(**rest, note="")


def test_the_table_gives_mean_and_sd_beside_the_paper_and_marks_what_was_not_run():
    lines = summary_markdown(summarise(ARMS, results())).splitlines()
    ours, missing = (
        [experiment.strip() for experiment in lines[row].split("|")[1:-1]] for row in (2, 4)
    )
    assert (ours[2], ours[3], ours[6]) == ("3", "92.00 ± 2.00", "95.16")
    assert missing[1:] == ["upu", "0", "not run", "", "", "93.66", "", ""]


def test_the_t_test_pairs_by_seed():
    nnpu, upu = paired_tests(ARMS, results()).to_dict("records")
    # Gains of 1, 2 and 3 points: t = 2√3, and with two degrees of freedom p = 1 − t/√(2 + t²).
    assert (nnpu["gain"], nnpu["t"]) == pytest.approx((0.02, 12**0.5))
    assert nnpu["p"] == pytest.approx(1 - (12 / 14) ** 0.5)
    assert upu["seeds"] == 0
    assert pd.isna(upu["p"])


def test_a_published_figure_is_shown_only_for_the_same_experiment():
    assert published_accuracy("cifar", "framework", "epochs=2 backbone=mlp6") == 81.81
    assert published_accuracy("fashion", "framework", "labelled=50") is None
    assert published_accuracy("fashion", "no-teacher") is None
