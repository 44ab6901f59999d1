import itertools
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import typer
from PIL import Image
from safetensors.torch import save_file
from timm import create_model
from typer.testing import CliRunner

from adpu.cli.benchmark import benchmark, study
from adpu.errors import UserError
from adpu.learn.hardware import Hardware, choose_hardware
from adpu.learn.trainer import Trainer
from adpu.settings import read_settings
from adpu.validation.benchmarks import slice_suite, training
from adpu.validation.benchmarks.experiments import METHODS, SUITES, Experiment, Variant
from adpu.validation.benchmarks.slice_suite import PreparedSlices
from adpu.validation.benchmarks.studies import STUDIES
from adpu.workflows import benchmark as workflow
from tests.cohorts import write_pictures
from tests.validation.benchmarks.pictures import write_cifar, write_idx

FASHION = Path("/usr/share/datasets/fashion-mnist")


def run(words, data, out):
    app = typer.Typer()
    for command in (benchmark, study):
        app.command()(command)
    arguments = [*words.split(), "--data-dir", str(data), "--out", str(out)]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return pd.read_csv(out / "results.csv"), result.stdout


@pytest.fixture(scope="module")
def idx(tmp_path_factory):
    return write_idx(tmp_path_factory.mktemp("idx"), train=100)


@pytest.mark.skipif(not FASHION.is_dir(), reason="Debian's dataset-fashion-mnist is not installed")
def test_a_short_real_suite_finds_the_prior_and_the_classes(tmp_path):
    words = "benchmark fashion-2 --subset 12000 --epochs 8 --initial-prior 0.8 --validation"
    # One such run's prior varies by 0.025 (SD) with the seed and the processor's rounding.
    runs = run(f"{words} --seed 0 --seed 1 --seed 2 --seed 3", FASHION, tmp_path)[0]
    mean = runs[["true_prior", "prior", "accuracy"]].mean()
    assert mean["true_prior"] == pytest.approx(0.3, abs=0.02)
    assert mean["prior"] == pytest.approx(mean["true_prior"], abs=0.04)
    assert mean["accuracy"] > 0.88  # calling everything negative gets 0.70


def test_every_method_runs(idx, tmp_path):
    methods = " ".join(f"--method {name}" for name in METHODS)
    results, table = run(f"benchmark fashion --epochs 2 {methods}", idx, tmp_path)
    assert list(results.columns[:9]) == [
        *("suite", "method", "seed", "accuracy", "f1", "prior", "true_prior"),
        *("paper_protocol_accuracy", "seconds"),
    ]
    results = results.set_index("method")
    assert set(results.index) == set(METHODS)
    assert (results["paper_protocol_accuracy"] >= results["accuracy"]).all()
    assert (results.loc[["upu", "nnpu", "self-pu"], "prior"] == 0.4).all()
    assert (results.loc[["nnpu-pe", "nnpu-km1", "nnpu-bbe"], "prior"] != 0.4).all()
    assert pd.isna(results.loc["supervised", "prior"])
    assert "not run" not in table


@pytest.mark.parametrize("name", sorted(set(STUDIES) - {"methods", "ablation"}))
def test_each_study_ends_in_a_table_and_a_plot(name, idx, tmp_path):
    seeds = "--seed 0 --seed 1" if name == "t-tests" else ""
    epochs = 1 if name == "backbones" else 2
    _, table = run(f"study {name} --suite fashion --epochs {epochs} {seeds}", idx, tmp_path)
    assert "not run" not in table
    assert (tmp_path / f"{name}-fashion.md").read_text().strip() == table.strip()
    assert Image.open(tmp_path / f"{name}-fashion.png").convert("L").getextrema()[0] < 50


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_shares_the_benchmarks_runs_and_marks_the_rest(name, idx, tmp_path):
    run("benchmark fashion --epochs 1", idx, tmp_path)
    results, table = run(f"study {name} --suite fashion --epochs 1 --no-train", idx, tmp_path)
    assert len(results) == 1
    assert "not run" in table
    assert "| 1 " in table


def test_cifar_runs_from_image_folders(tmp_path):
    results, _ = run("benchmark cifar-2 --epochs 2", write_cifar(tmp_path / "in"), tmp_path)
    assert results[["suite", "true_prior"]].to_numpy().tolist() == [["cifar-2", 0.5]]


@pytest.fixture
def few_slices(real_data, tmp_path):
    """The words of an alzheimer run, and a small copy of its data."""
    for side in ("train", "test"):
        for stage in ("NonDemented", "VeryMildDemented", "MildDemented"):
            (folder := tmp_path / "in" / side / stage).mkdir(parents=True)
            for path in sorted((real_data / "alzheimer-slices" / side / stage).iterdir())[:12]:
                (folder / path.name).write_bytes(path.read_bytes())
    save_file(create_model("resnet18").state_dict(), weights := tmp_path / "w.safetensors")
    return f"benchmark alzheimer --weights {weights}", tmp_path / "in"


def test_alzheimer_runs_on_the_given_split_and_says_that_it_shares_people(few_slices, tmp_path):
    words, data = few_slices
    methods = "--method framework --method self-pu --method nnpu-pe"
    results, table = run(f"{words} --epochs 2 {methods}", data, tmp_path)
    assert results["true_prior"].tolist() == pytest.approx([2 / 3] * 3, abs=1e-5)
    assert results["note"].str.contains("every person on both sides").all()
    assert "every person on both sides" in table


def test_methods_that_read_the_slices_alike_read_them_once(few_slices, tmp_path, monkeypatch):
    words, data = few_slices
    monkeypatch.setattr(slice_suite, "build_cohort", build := Mock(wraps=slice_suite.build_cohort))
    monkeypatch.setattr(workflow, "train_experiment", Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        run(f"{words} --method no-augmentation --method paper --method nnpu", data, tmp_path)
    assert [call.args[1].preprocess.crop for call in build.call_args_list] == [True, False]


def test_alzheimers_validation_is_the_top_of_the_training_stacks(tmp_path, quick_config):
    table = write_pictures(tmp_path / "in", people=8)
    for row in table.itertuples():
        folder = tmp_path / "in" / ("test" if row.slice == 3 else "train") / row.stage
        folder.mkdir(parents=True, exist_ok=True)
        table.loc[row.Index, "path"] = str((tmp_path / "in" / row.path).rename(folder / row.path))
    table.to_csv(tmp_path / "in" / "labels.csv", index=False)
    slices = PreparedSlices(
        tmp_path / "in", read_settings(quick_config), choose_hardware("cpu"), {}
    )
    tuning, final = (
        slices.problem(
            Experiment(SUITES["alzheimer"], "framework", 0, Variant(validation=held_out))
        )
        for held_out in (True, None)
    )
    training = final.data.bags.starts.reshape(8, 3)
    assert tuning.data.bags.starts.tolist() == training[:, :2].ravel().tolist()
    assert tuning.test.starts.tolist() == training[:, 2].tolist()


def test_a_grid_resumes_where_it_stopped(idx, tmp_path, monkeypatch):
    words = "benchmark mnist --epochs 2 --seed 0 --seed 1"
    train, seeds = workflow.train_experiment, []
    whole, _ = run(words, idx, tmp_path / "whole")

    def stop_once(experiment, *arguments):
        seeds.append(experiment.seed)
        if len(seeds) == 2:
            raise ConnectionAbortedError
        return train(experiment, *arguments)

    monkeypatch.setattr(workflow, "train_experiment", stop_once)
    with pytest.raises(ConnectionAbortedError):
        run(words, idx, tmp_path / "cut")
    resumed, _ = run(words, idx, tmp_path / "cut")
    assert seeds == [0, 1, 1]
    figures = ["seed", "accuracy", "f1", "prior"]
    pd.testing.assert_frame_equal(resumed[figures], whole[figures])


@pytest.fixture
def cut_short(monkeypatch):
    """Runs a command until its fourth epoch begins, and gives the epochs that are trained later."""
    train, later = Trainer.train_epoch, []

    def stop(trainer):
        if len(trainer.history) == 3:
            raise ConnectionAbortedError
        return train(trainer)

    def count(trainer):
        later.append(len(trainer.history) + 1)
        return train(trainer)

    def cut(*arguments):
        monkeypatch.setattr(Trainer, "train_epoch", stop)
        with pytest.raises(ConnectionAbortedError):
            run(*arguments)
        monkeypatch.setattr(Trainer, "train_epoch", count)
        return later

    return cut


@pytest.mark.parametrize("method", ["framework", "paper", "supervised"])
def test_a_run_resumes_after_its_last_whole_epoch(method, idx, tmp_path, cut_short):
    words = f"benchmark mnist --epochs 5 --method {method}"
    whole, _ = run(words, idx, tmp_path / "whole")
    later = cut_short(words, idx, tmp_path / "cut")
    resumed, _ = run(words, idx, tmp_path / "cut")
    assert later == [4, 5]
    figures = whole.columns.drop(["seconds", "cpu_seconds"])
    pd.testing.assert_frame_equal(resumed[figures], whole[figures])
    histories = [(tmp_path / name / "history.csv").read_text() for name in ("whole", "cut")]
    assert histories[0] == histories[1]
    assert not any(path.is_dir() for path in (tmp_path / "cut").iterdir())


def test_a_run_of_the_alzheimer_suite_resumes(few_slices, tmp_path, cut_short):
    words, data = few_slices
    words += " --epochs 4"
    run(words, data, tmp_path / "whole")
    later = cut_short(words, data, tmp_path / "cut")
    run(words, data, tmp_path / "cut")
    assert later == [4]
    histories = [(tmp_path / name / "history.csv").read_text() for name in ("whole", "cut")]
    assert histories[0] == histories[1]


def test_a_run_resumed_elsewhere_counts_both_machines(idx, tmp_path, cut_short, monkeypatch):
    clock = itertools.count(step=100)  # read at the start and after each epoch
    monkeypatch.setattr(training, "time", Mock(perf_counter=clock.__next__, process_time=float))
    monkeypatch.setattr(Hardware, "describe", lambda self: "a laptop")
    cut_short("benchmark mnist --epochs 5", idx, tmp_path)
    monkeypatch.setattr(Hardware, "describe", lambda self: "a server")
    results, _ = run("benchmark mnist --epochs 5", idx, tmp_path)
    assert results[["hardware", "seconds"]].values.tolist() == [["a laptop; then a server", 500]]


@pytest.mark.parametrize(
    ("option", "other_images"), [("", True), ("--seed 1", False), ("--validation", False)]
)
def test_another_run_never_starts_from_a_checkpoint(option, other_images, idx, tmp_path, cut_short):
    later = cut_short("benchmark mnist --epochs 4", idx, tmp_path)
    data = write_idx(tmp_path / "other", train=100, seed=1) if other_images else idx
    run(f"benchmark mnist --epochs 4 {option}", data, tmp_path)
    assert later == [1, 2, 3, 4]


def test_a_damaged_checkpoint_is_named(idx, tmp_path, cut_short):
    cut_short("benchmark mnist --epochs 4", idx, tmp_path)
    (stored,) = tmp_path.rglob("*.safetensors")
    stored.write_bytes(stored.read_bytes()[:1000])
    with pytest.raises(UserError, match=r"state\.safetensors is damaged\. Delete it"):
        run("benchmark mnist --epochs 4", idx, tmp_path)


def test_results_from_other_images_are_neither_reused_nor_overwritten(idx, tmp_path):
    before, _ = run("benchmark mnist --epochs 1", idx, tmp_path)
    assert before["note"].tolist() == ["the prior is the starting value, not an estimate"]
    with pytest.raises(UserError, match="other images or settings"):
        run("benchmark mnist --epochs 1", write_idx(tmp_path / "other", seed=1), tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), before)


def test_a_foreign_results_file_is_left_alone(idx, tmp_path):
    (tmp_path / "results.csv").write_text("mine\n1\n")
    with pytest.raises(UserError, match="not as adpu benchmark writes it"):
        run("benchmark mnist", idx, tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine\n1\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("benchmark imagenet", "Choose one of: mnist"),
        ("benchmark mnist --method best", "no method 'best'"),
        ("benchmark mnist --epochs 0", "--epochs is 0"),
        ("benchmark mnist --initial-prior nan", "--initial-prior is nan"),
        ("benchmark mnist --seed -1", "Give --seed"),
        ("benchmark mnist --no-train", "holds no results.csv"),
        ("benchmark cifar", "no pictures of class 'airplane'"),
        ("study labels --suite alzheimer", "one set of labels"),
        ("study everything", "no study 'everything'"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(words, message, idx, tmp_path):
    with pytest.raises(UserError, match=message):
        run(words, idx, tmp_path / "out")
    assert not (tmp_path / "out").exists()


_COUNT_DENORMALS = """
import sys, torch
from adpu.cli import main
from adpu.learn.trainer import Trainer

def count(trainer):
    products = torch.full((2**20,), 1e-30) * 1e-10
    print(f"{products.view(torch.int32).count_nonzero()} denormals", file=sys.stderr)
    sys.exit()

torch.set_num_threads(2)
Trainer.train_epoch = count
main(["benchmark", "mnist", "--data-dir", sys.argv[1], "--out", sys.argv[2]])
"""


def test_every_thread_flushes_the_denormals_that_would_slow_it(idx, tmp_path):
    command = [sys.executable, "-c", _COUNT_DENORMALS, idx, tmp_path]
    said = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert said.splitlines()[-1] == "0 denormals"


def test_the_command_imports_nothing_heavy():
    check = "import sys, adpu.cli.benchmark; assert not {'torch', 'pandas'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
