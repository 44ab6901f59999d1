import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import torch

import adpu
from adpu.learn import cross_fit, data
from adpu.learn.trainer import Trainer
from adpu.runs.locks import locked
from adpu.settings import read_settings

TWO_GPUS = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
RESULTS = [
    "participants.csv",
    "scans.csv",
    "models/fold-1.safetensors",
    "models/fold-2.safetensors",
]


def assert_same_results(run, reference):
    for name in RESULTS:
        assert (run / name).read_bytes() == (reference / name).read_bytes(), name
    histories = [adpu.load_run(one).history.drop(columns="seconds") for one in (run, reference)]
    assert histories[0].equals(histories[1])
    assert not (run / "unfinished").exists()
    assert not list(run.rglob("*.partial"))


def fail_at(monkeypatch, owner, name, call, error):
    original, calls = getattr(owner, name), itertools.count(1)

    def failing(*arguments):
        if next(calls) == call:
            raise error
        return original(*arguments)

    monkeypatch.setattr(owner, name, failing)


@pytest.fixture
def stopped(small_cohort, quick_config, tmp_path, monkeypatch):
    monkeypatch.setattr(cross_fit, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    with monkeypatch.context() as patch:
        fail_at(patch, Trainer, "train_epoch", 14, KeyboardInterrupt())
        with pytest.raises(KeyboardInterrupt):
            adpu.train(small_cohort, out=tmp_path / "run", config=quick_config)
    return tmp_path / "run"


def test_resuming_needs_only_the_folder_and_repeats_no_epoch(stopped, small_run, monkeypatch):
    with pytest.raises(adpu.UserError, match="has not finished"):
        adpu.load_run(stopped)
    fail_at(monkeypatch, Trainer, "train_epoch", 50 - 13 + 1, AssertionError("an epoch too many"))
    adpu.train(out=stopped, resume=True)
    assert_same_results(stopped, small_run)


def test_models_side_by_side_stop_resume_and_end_as_they_do_in_turn(
    small_cohort, quick_config, small_run, tmp_path, monkeypatch, request
):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    monkeypatch.setattr(cross_fit, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    both, calls, original = (
        threading.Barrier(2, timeout=60),
        itertools.count(1),
        Trainer.train_epoch,
    )

    def train_epoch(trainer):
        if (call := next(calls)) <= 2:
            both.wait()  # which only two at once can pass
        if call == 9:
            raise KeyboardInterrupt
        return original(trainer)

    monkeypatch.setattr(Trainer, "train_epoch", train_epoch)
    with pytest.raises(KeyboardInterrupt):
        adpu.train(small_cohort, out=tmp_path / "run", config=quick_config)
    adpu.train(out=tmp_path / "run", resume=True)
    assert next(calls) == 50 + 2  # no epoch was lost
    assert torch.get_num_threads() == 2
    assert_same_results(tmp_path / "run", small_run)


def test_other_settings_other_data_and_a_second_process_are_refused(
    stopped, small_cohort, tmp_path
):
    before = {path: path.read_bytes() for path in stopped.rglob("*") if path.is_file()}
    with pytest.raises(adpu.UserError, match=r"these differ: learner\.epochs, seed"):
        adpu.train(out=stopped, resume=True, epochs=9, seed=3)
    scans = shutil.copytree(small_cohort, tmp_path / "scans")
    shutil.copy(scans / "picture-000-0.png", scans / "picture-000-1.png")
    with pytest.raises(adpu.UserError, match="The scans are not those that"):
        adpu.train(scans, out=stopped, resume=True)
    table = pd.read_csv(small_cohort / "labels.csv")
    for column, value in (("age", 59), ("sex", None), ("site", "east"), ("stage", "MildDemented")):
        changed = table.assign(**{column: table[column].mask(table.subject == "sub-000", value)})
        with pytest.raises(adpu.UserError, match="diagnoses" if column == "stage" else "The ages"):
            adpu.train(small_cohort, labels=changed, out=stopped, resume=True)
    with locked(stopped), pytest.raises(adpu.UserError, match="Another adpu process"):
        adpu.train(out=stopped, resume=True)
    with pytest.raises(adpu.UserError, match="--resume"):
        adpu.train(small_cohort, out=stopped)
    assert all(path.read_bytes() == content for path, content in before.items() if content)


def test_a_full_disk_and_no_memory_leave_the_last_good_state(stopped, small_run, monkeypatch):
    with monkeypatch.context() as patch:
        fail_at(patch, os, "fsync", 11, OSError(errno.ENOSPC, "No space left on device"))
        with pytest.raises(adpu.UserError, match="No space left"):
            adpu.train(out=stopped, resume=True)
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train_epoch", lambda _: torch.empty(2**50))
        with pytest.raises(adpu.TrainingError, match="Out of memory"):
            adpu.train(out=stopped, resume=True)
    adpu.train(out=stopped, resume=True)
    assert_same_results(stopped, small_run)


def test_sigkill_at_random_moments(small_cohort, quick_config, small_run, tmp_path):
    out = tmp_path / "run"
    killer = Path(__file__).with_name("kill_at_random.py")
    environment = os.environ | {"ADPU_CACHE_DIR": str(tmp_path / "cache")}
    arguments = ["--mri-dir", small_cohort, "--config", quick_config, "--out", out, "--resume"]
    done = subprocess.run(
        [sys.executable, killer, "train", *arguments],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    killed_while_writing = done.stdout.split()
    assert len(killed_while_writing) >= 12
    assert {".stack", ".safetensors", ".csv"} <= set(killed_while_writing)
    assert_same_results(out, small_run)


def command(*arguments):
    return [sys.executable, "-m", *map(str, arguments)]


def test_sigterm_stops_cleanly_and_says_how_to_resume(small_cohort, quick_config, tmp_path):
    out = tmp_path / "run"
    arguments = ["--mri-dir", small_cohort, "--config", quick_config, "--epochs", 100_000]
    process = subprocess.Popen(
        command("adpu", "train", *arguments, "--out", out), stderr=subprocess.PIPE, text=True
    )
    while process.poll() is None and not (out / "history.csv").exists():
        time.sleep(0.1)
    process.send_signal(signal.SIGTERM)
    said = process.communicate()[1]
    assert process.returncode == 1
    assert f"adpu train --resume --out {out}" in said
    assert "Traceback" not in said


@pytest.mark.parametrize(
    ("device", "folds"), [("cpu", 1), ("cpu", 2), pytest.param("cuda", 1, marks=TWO_GPUS)]
)
def test_two_processes_take_the_same_steps_as_one(
    device, folds, small_cohort, quick_config, tmp_path
):
    """They share the steps of one fold, and take a fold each of two."""
    # With equal class weights the bias's first gradient is pure rounding, which Adam blows up.
    uneven = {"learner": {"prior_free_warmup": False, "initial_prior": 0.4}}
    uneven["learner"] |= {"anchor_until": 0.8}
    config = tmp_path / "config.toml"
    config.write_text(
        read_settings(quick_config)
        .changed(uneven | {"train_rival": False, "folds": folds})
        .to_toml()
    )
    launch = [
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    arguments = ["--mri-dir", small_cohort, "--config", config, "--device", device]
    done = subprocess.run(
        command(*launch, "-m", "adpu", "train", *arguments, "--out", tmp_path / "run"),
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("The run is in") == 1
    two = adpu.load_run(tmp_path / "run")
    one = adpu.train(small_cohort, out=tmp_path / "one", config=config, device=device)
    for column in ("loss", "prior"):
        assert two.history[column].tolist() == pytest.approx(one.history[column].tolist(), abs=1e-3)
    scores = [run.participants.sort_values("participant").score.tolist() for run in (two, one)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3 if folds == 1 else 0)


def test_under_torchrun_only_one_process_reports_a_finished_run(small_run, tmp_path, monkeypatch):
    run = shutil.copytree(small_run, tmp_path / "run")
    monkeypatch.setenv("RANK", "1")
    with locked(run):  # as the first process has
        assert adpu.train(out=run, resume=True).path == run


def test_a_finished_run_is_not_passed_off_as_another(
    small_run, small_cohort, quick_config, tmp_path, capsys
):
    run = shutil.copytree(small_run, tmp_path / "run")
    adpu.train(small_cohort, out=run, config=quick_config, resume=True)
    assert "had already finished" in capsys.readouterr().err
    assert_same_results(run, small_run)
    with pytest.raises(adpu.UserError, match=r"these differ: labels\.positive, seed"):
        adpu.train(out=run, resume=True, seed=1, positive="VeryMildDemented")


def test_a_stop_during_the_frozen_layers_says_how_to_resume(stopped, monkeypatch, capsys):
    capsys.readouterr()
    fail_at(monkeypatch, data, "item_outputs", 1, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        adpu.train(out=stopped, resume=True)
    assert f"adpu train --resume --out {stopped}" in capsys.readouterr().err
