"""The frozen layers run while scans are still being read, and that changes no result."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import adpu
from adpu.learn.data import training_bags
from adpu.learn.hardware import choose_hardware
from adpu.preprocess import loading, pipeline
from adpu.preprocess.items import network_items
from adpu.preprocess.stack import Stack
from adpu.runs.models import pretrained_classifier
from adpu.runs.plan import plan_run
from adpu.settings import read_settings
from adpu.workflows import train
from adpu.workflows.head_start import HeadStart

HEAD = [SimpleNamespace(kind="volume")]
ASKED = read_settings({"preprocess": {"view": "coronal"}})
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def sample(seed, slices=10):
    random = np.random.default_rng(seed).random
    images = {"tissue": random((slices, 2, 40, 48)), "sulci": random((42, 36, 80))}
    stack = Stack(np.zeros((slices, 1, 1)), 0, np.eye(4), cache_key=str(seed), **images)
    return SimpleNamespace(stack=stack)


def planned(diagnosed, heads=True):
    return plan_run(ASKED, ASKED.preprocess, diagnosed, heads)[0]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("diagnosed", "pictures"), [(30, None), (29, None), (30, [1, 3, 14])])
def test_each_visit_gets_its_own_outputs_in_whatever_order_they_come(diagnosed, pictures, device):
    hardware, plan = choose_hardware(device, "fp32"), planned(diagnosed, not pictures)
    visits = [[SimpleNamespace(kind="picture")] * n for n in pictures] if pictures else [HEAD] * 3
    samples = [sample(seed, min(n, 10)) for seed, n in enumerate(pictures or [10] * 3)]
    add = (early := HeadStart(ASKED, hardware)).begin(ASKED.preprocess, visits, diagnosed)
    for number in (2, 0, 1):
        add(samples[number].stack)
    items = [network_items(plan.preprocess).of(one.stack) for one in samples]
    frozen = hardware.place(pretrained_classifier(plan).frozen)
    late = training_bags(items, frozen, plan.augmentation, hardware, 0)
    found = early.bags(plan, samples)
    assert found.sizes.tolist() == late.sizes.tolist()
    outputs = [one.fetch(one.spread()[0], None) for one in (found, late)]
    torch.testing.assert_close(*outputs, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize(("diagnosed", "added"), [(29, 2), (30, 3)])
def test_its_work_is_dropped_if_the_plan_changes_or_a_visit_does_not_fit(diagnosed, added):
    early, samples = HeadStart(ASKED, choose_hardware("cpu")), list(map(sample, range(added)))
    add = early.begin(ASKED.preprocess, [HEAD] * 2, 30)
    for one in samples:
        add(one.stack)
    assert early.bags(planned(diagnosed), samples) is None


@pytest.mark.parametrize("config", [{"augmentation": {"views": 2}}, {"transform_check": 1.0}])
def test_there_is_none_where_the_network_sees_changed_slices(config):
    early = HeadStart(ASKED.changed(config), choose_hardware("cpu"))
    assert early.begin(ASKED.preprocess, [HEAD], 30) is None


def test_a_default_run_begins_before_the_last_scan_is_read(head_run, tmp_path, monkeypatch):
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "cache"))
    scans = head_run.parent / "scans"
    events, read, add = [], loading.read_volume, HeadStart._add
    options = {"config": {"folds": 2, "precision": "fp32"}}
    with monkeypatch.context() as patch:
        patch.setattr(pipeline.joblib, "cpu_count", lambda: 1)
        patch.setattr(loading, "read_volume", lambda *a: events.append("read") or read(*a))
        patch.setattr(HeadStart, "_add", lambda *a: events.append("frozen") or add(*a))
        patch.delattr(train, "training_bags")
        early = adpu.train(scans, out=tmp_path / "early", device="cpu", **options)
    assert events[:3] == ["read", "frozen", "read"]
    monkeypatch.setattr(HeadStart, "begin", lambda *_: None)
    late = adpu.train(scans, out=tmp_path / "late", device="cpu", **options)
    assert early.participants.score.tolist() == pytest.approx(late.participants.score, abs=1e-3)
