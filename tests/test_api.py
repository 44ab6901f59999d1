import inspect
import json
import pickle

import pandas as pd
import pytest
import torch
import typer
from monai.transforms import Compose, Flip, LoadImaged, Resized
from torch import nn

import adpu
from adpu.cli import app, main
from adpu.workflows import options
from tests.cohorts import write_pictures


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
    paths = run.path, "--mri-dir", small_cohort, "--out", tmp_path / "d"
    assert main(["predict", *map(str, paths)]) == 2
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


def test_help_lists_the_experts_options_apart(capsys):
    assert main(["train", "--help"]) == 0
    usual, experts = capsys.readouterr().out.split("Options for experts:")
    assert all(f"  {one} " in usual for one in ("--mri-dir", "--labels", "--measures", "--as-of"))
    assert all(f"  {one} " in experts for one in ("--backbone", "--prior-from", "--id-column"))
    assert usual.count("\n  --") <= 20


@pytest.mark.parametrize(
    "function", [adpu.train, adpu.inspect, adpu.measure, adpu.Run.predict, adpu.Run.evaluate]
)
def test_a_function_shows_and_takes_the_options_of_its_command(function):
    command = typer.main.get_command(app).commands[function.__name__]
    spellings = {one.opts[-1] for one in command.params if one.opts[0].startswith("--")}
    keywords = set(inspect.signature(function).parameters) - {"self", "network", "transform"}
    assert {f"--{name.replace('_', '-')}" for name in keywords} == spellings
    assert "min_age: Leave out younger people." in function.__doc__
    with pytest.raises(TypeError, match="minimum_age"):
        function(*[None] * ("Run" in function.__qualname__), "scans", out="out", minimum_age=3)


def test_options_reach_their_settings():
    given = {"label_window_days": 9, "view": "axial", "epochs": 3, "seed": 0, "folds": None}
    assert options.changes_from(given | {"series": ["T1"], "labels": ["a.csv"]}) == {
        "labels": {"window_days": 9},
        "preprocess": {"view": "axial"},
        "learner": {"epochs": 3},
        "scans": {"series": ["T1"]},
        "seed": 0,
    }
    for function in (adpu.train, adpu.Run.predict, adpu.Run.evaluate):
        every = options.changes_from(dict.fromkeys(options.options_of(function), 1))
        assert set(every) <= set(type(options.settings_from({})).model_fields)
    assert options.sources_from("scans", {"measures": ["own.csv"]}).measures[0].name == "own.csv"


def test_a_prediction_is_a_dataframe_and_a_run(small_run, tmp_path):
    labels = write_pictures(tmp_path / "scans", people=12, seed=1, prefix="new")
    scores = adpu.load_run(small_run).predict(
        tmp_path / "scans",
        out=tmp_path / "out",
        labels=labels.rename(columns={"subject": "who"}),
        id_column="who",
    )
    stored = pd.read_csv(tmp_path / "out/participants.csv")
    assert isinstance(scores, pd.DataFrame) and type(scores.head()) is pd.DataFrame
    assert scores.score.tolist() == pytest.approx(stored.score.tolist())
    assert "new-003" in repr(scores.participant)
    assert set(scores.measures.participant) == set(labels.subject)
    assert scores.measures.select_dtypes(float).shape[1] == scores.measures.shape[1] - 2
    assert "Findings" in (tmp_path / "out/report.html").read_text()
    assert scores.flag(flag_top=1).query("not diagnosed").flagged.sum() == 1
    assert scores.report() == pickle.loads(pickle.dumps(scores)).path / "report.html"


def test_an_evaluation_is_a_dictionary_and_a_run(small_run, tmp_path, capsys):
    write_pictures(tmp_path / "scans", people=16, seed=1, prefix="new")
    found = adpu.load_run(small_run).evaluate(tmp_path / "scans", tmp_path / "out", min_age=65)
    assert found == json.loads((tmp_path / "out/summary.json").read_text())
    assert found.participants.age.min() >= 65 and found["cohort"]["people_left_out"]
    assert len(found.measures) == len(found.participants)
    ending = capsys.readouterr().err.split("\nFindings")[1].splitlines()
    assert len(ending) < 25 and ending[-1] == f"  adpu review {tmp_path / 'out'}"
    assert found.flag(flag_top=2)["operating_point"]["flag_top"] == 2
