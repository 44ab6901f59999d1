"""Work on a GPU, against the CPU as the reference. Without CUDA, the card is simulated."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn

import adpu
from adpu.cli import main
from adpu.learn import cross_fit
from adpu.learn.data import training_bags
from adpu.learn.hardware import choose_hardware
from adpu.learn.settings import NetworkSettings
from adpu.learn.trainer import Trainer
from adpu.preprocess.augment import AugmentationSettings
from adpu.runs.models import pretrained_weights
from adpu.settings import read_settings
from tests.simulated_gpu import simulated_gpu
from tests.workflows.test_resume import assert_same_results, fail_at

GPU = "cuda"


@pytest.fixture(autouse=True)
def _card():
    with nullcontext() if torch.cuda.is_available() else simulated_gpu():
        yield


@pytest.mark.parametrize(
    "mistake",
    [
        lambda card, host: card.numpy(),
        lambda card, host: (2 * card) @ host,
        lambda card, host: host[card.long()],
        lambda card, host: nn.Linear(3, 1)(card),
        lambda card, host: nn.Linear(3, 1).to(GPU)(host),
    ],
)
def test_the_card_refuses_a_tensor_on_the_wrong_side(mistake):
    with pytest.raises((RuntimeError, TypeError), match=r"cuda|device"):
        mistake(torch.ones(3, device=GPU), torch.ones(3))


def scores(people):
    return people.sort_values("participant")["score"].to_numpy()


@pytest.mark.parametrize("views", [0, 2])
def test_batches_are_made_on_the_device_and_match_the_cpus(views):
    stacks = [np.random.default_rng(0).random((6, 32, 32)).astype(np.float16)]
    keys = np.random.default_rng(1).integers(2**63, size=6, dtype=np.uint64)
    settings = AugmentationSettings(views=views)
    on_cpu, on_gpu = (
        training_bags(stacks, nn.Identity(), settings, choose_hardware(device, "fp32"), 0).fetch(
            np.arange(6), keys
        )
        for device in ("cpu", GPU)
    )
    assert on_gpu.device.type == GPU
    torch.testing.assert_close(on_gpu.cpu(), on_cpu, atol=0.02, rtol=0)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_run_finds_the_planted_disease_and_opens_on_a_cpu(
    precision, small_cohort, quick_config, tmp_path
):
    config = read_settings(quick_config).changed({"precision": precision}).model_dump()
    run = adpu.train(small_cohort, out=tmp_path / "run", config=config, device=GPU)
    assert run.summary["metrics"]["auc"]["value"] > 0.9
    on_cpu, on_gpu = (
        scores(run.predict(small_cohort, tmp_path / str(number), device=device))
        for number, device in enumerate(("cpu", GPU))
    )
    assert on_gpu == pytest.approx(on_cpu, abs=0.05)


@pytest.mark.parametrize("sees", ["lobes", "brain"])
def test_the_default_job_on_heads_gives_the_cpus_results(sees, head_run, tmp_path, monkeypatch):
    config = {"folds": 2, "precision": "fp32", "preprocess": {"sees": sees, "bf16": False}}
    scans, runs = head_run.parent / "scans", []
    for device in ("cpu", GPU):
        monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path.parent / f"cache-{device}"))
        runs.append(adpu.train(scans, out=tmp_path / device, config=config, device=device))
    on_cpu, on_gpu = runs
    volumes = on_gpu.measures.hippocampus_ml.tolist()
    assert volumes == pytest.approx(on_cpu.measures.hippocampus_ml, rel=1e-3)
    assert scores(on_gpu.participants) == pytest.approx(scores(on_cpu.participants), abs=0.02)


def test_a_resumed_run_is_the_uninterrupted_one(small_cohort, quick_config, tmp_path, monkeypatch):
    monkeypatch.setattr(cross_fit, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    whole = adpu.train(small_cohort, out=tmp_path / "whole", config=quick_config, device=GPU)
    with monkeypatch.context() as patch:
        fail_at(patch, Trainer, "train_epoch", 14, KeyboardInterrupt())
        with pytest.raises(KeyboardInterrupt):
            adpu.train(small_cohort, out=tmp_path / "cut", config=quick_config, device=GPU)
    adpu.train(out=tmp_path / "cut", resume=True)
    assert_same_results(tmp_path / "cut", whole.path)


def test_the_doctor_finds_that_each_gpu_agrees_with_the_cpu():
    pretrained_weights(NetworkSettings())
    assert main(["doctor", "--gpu"]) == 0
