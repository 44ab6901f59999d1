import pandas as pd
import pytest
import torch
from monai.transforms import Compose, Flip, LoadImaged, Resized
from torch import nn

import adpu
from adpu.cli import main


def network(width=4):
    layers = nn.Conv2d(1, width, 5, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(4)
    return nn.Sequential(*layers)


@pytest.fixture
def train(small_cohort, quick_config, tmp_path):
    def train(name="run", **options):
        torch.manual_seed(0)
        return adpu.train(small_cohort, out=tmp_path / name, config=quick_config, **options)

    return train


def test_a_dataframe_gives_what_its_file_gives(train, small_cohort, small_run):
    run = train(labels=pd.read_csv(small_cohort / "labels.csv").set_index("path"))
    assert run.participants.equals(adpu.load_run(small_run).participants)
    assert "Of 40 people, 10 have a diagnosis" in run._repr_html_()
    assert "sub-0" not in run._repr_html_()


def test_your_own_network_is_asked_for_again(train, small_cohort, small_run, tmp_path, capsys):
    given = network()
    before = given[0].weight.clone()
    run = train(network=given)
    assert torch.equal(given[0].weight, before)
    assert run.summary["metrics"]["auc"]["value"] > 0.9
    assert "unlabelled_as_healthy" in run.summary["rivals"]
    folds = [
        one.participants.set_index("participant").fold.to_dict()
        for one in (run, adpu.load_run(small_run))
    ]
    assert folds[0] == folds[1]
    assert (run.explain("sub-001") / "sub-001.png").is_file()

    scores = run.predict(small_cohort, tmp_path / "a").score
    again = adpu.load_run(run.path, network=network()).predict(small_cohort, tmp_path / "b").score
    assert scores.tolist() == again.tolist()
    with pytest.raises(adpu.UserError, match="doesn't fit network="):
        adpu.load_run(run.path, network=network(5)).predict(small_cohort, tmp_path / "c")
    assert main(["predict", str(run.path), "--mri-dir", "x", "--out", str(tmp_path / "d")]) == 2
    assert "adpu.load_run(path, network=...)" in capsys.readouterr().err


def test_your_own_transform_is_used_and_checked(train, small_cohort, small_run, tmp_path):
    smaller = Compose([Resized("image", (-1, 32, 32))])
    run = train(transform=smaller)
    assert not run.participants.score.equals(adpu.load_run(small_run).participants.score)
    assert len(adpu.load_run(run.path, transform=smaller).predict(small_cohort, tmp_path / "a"))
    for other, message in ((None, "your own transform"), (Flip(2), "not the one")):
        with pytest.raises(adpu.UserError, match=message):
            adpu.load_run(run.path, transform=other).predict(small_cohort, tmp_path / "b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": nn.Conv2d(3, 4, 3)}, r"\(n, 1, 64, 64\)"),
        ({"transform": LoadImaged("image")}, "follows adpu's own loading"),
        ({"transform": Resized("image", (3, 8, 8))}, "first two axes"),
    ],
)
def test_what_does_not_fit_is_explained(train, options, message):
    with pytest.raises(adpu.UserError, match=message):
        train(**options)


def test_help_lists_the_researchers_commands_first(capsys):
    assert main(["--help"]) == 0
    study, validation = capsys.readouterr().out.split("Commands that validate adpu itself")
    assert "  train " in study and "  benchmark " in validation and "  benchmark " not in study
