"""With torch's view of the GPUs mocked. tests/workflows/test_cuda.py needs real ones."""

import os
import re
import subprocess
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pynvml
import pytest
import torch

from adpu.anatomy.networks import Networks
from adpu.cli import main
from adpu.errors import TrainingError, UserError
from adpu.learn import gpus
from adpu.learn.hardware import choose_hardware, running_on, segmenting_on
from adpu.learn.settings import CrossFitSettings
from tests.preprocess.heads import brain, motion, moved, volume_scan


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def machine(driver, cards=(), cuda="13.0", built="sm_75 sm_80 sm_100"):
        """`cards` has each one's capability and free bytes; None if NVML can't say."""

        def memory(uuid):
            if (free := cards[int(uuid.removeprefix("GPU-"))][1]) is None:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
            return SimpleNamespace(free=free)

        monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", str)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", memory)
        (tmp_path / "version").write_text(f"NVRM version: x86_64 Kernel Module  {driver}  Mon 2024")
        monkeypatch.setattr(gpus, "DRIVER_FILE", tmp_path / "version")
        monkeypatch.setattr(torch.version, "cuda", cuda)
        for name, answer in {
            "is_available": lambda: bool(cards),
            "device_count": lambda: len(cards),
            "get_arch_list": built.split,
            "get_device_capability": lambda one: cards[getattr(one, "index", one)][0],
            "get_device_name": lambda _: "Tesla V100",
            "get_device_properties": lambda number: SimpleNamespace(uuid=number),
            "mem_get_info": lambda _: pytest.fail("this leaves a context on the card"),
        }.items():
            monkeypatch.setattr(torch.cuda, name, answer)

    gpus.freest.cache_clear()
    yield machine
    gpus.freest.cache_clear()


def test_an_old_driver_is_named_with_the_one_needed(machine, capsys):
    machine("535.183.01")
    hardware = choose_hardware()
    assert hardware.device.type == "cpu"
    assert "driver 535.183.01" in hardware.warnings[0] and "needs 580" in hardware.warnings[0]
    with pytest.raises(UserError, match=r"535\.183\.01.*needs 580"):
        choose_hardware("cuda")
    assert not choose_hardware("cpu").warnings
    assert main(["doctor", "--gpu"]) == 2
    said = capsys.readouterr().err
    assert said.count("needs 580") == 2 and "Install adpu again" not in said


@pytest.mark.parametrize(
    ("card", "cuda", "built", "remedy"),
    [
        ((7, 0), "13.0", "sm_75 sm_80 sm_120", "built for CUDA 12.6"),
        ((10, 0), "12.6", "sm_50 sm_86 sm_90 compute_90", "CUDA=cu130"),
        ((12, 0), "12.6", "sm_50 sm_86 sm_90a", "CUDA=cu130"),
        ((14, 0), "13.0", "sm_75 sm_120", "a later torch"),
    ],
)
def test_a_card_that_this_build_lacks_is_named_with_the_build_to_use(
    machine, monkeypatch, card, cuda, built, remedy
):
    machine("580.65", [(card, 10)], cuda, built)
    monkeypatch.setattr(
        torch.cuda, "is_available", lambda: warnings.warn("torch's advice", stacklevel=1) or True
    )
    hardware = choose_hardware()
    assert hardware.device.type == "cpu"
    assert all(one in hardware.warnings[0] for one in ("no code for", remedy, "torch's advice"))


def test_code_runs_on_a_later_card_of_its_generation(machine):
    machine("580.65", [((8, 9), 10)], "12.6", "sm_50 sm_86 sm_90")
    assert gpus.usable_gpus() == ([0], "")


def test_the_freest_card_is_taken_and_fp32_is_fp32(machine, monkeypatch):
    machine("580.65", [((8, 0), None), ((8, 0), 5), ((8, 0), 9), ((7, 0), 99)])
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    switched = []
    for kind in ("flash", "mem_efficient", "cudnn"):
        monkeypatch.setattr(torch.backends.cuda, f"enable_{kind}_sdp", switched.append)
    assert str(choose_hardware().device) == "cuda:2"
    assert not torch.backends.cudnn.allow_tf32 and switched == [False] * 3


def test_every_step_stays_on_the_card_that_the_first_took(machine, monkeypatch):
    machine("580.65", cards := [((8, 0), 8), ((8, 0), 9)])
    monkeypatch.setattr("adpu.learn.hardware._make_repeatable", lambda: None)
    monkeypatch.setattr(torch.cuda, "set_device", (taken := []).append)
    with running_on(CrossFitSettings()):
        cards[1] = (8, 0), 7
        with segmenting_on("auto") as device:
            assert [device, *map(str, taken)] == ["cuda:1"] * 3


@pytest.mark.parametrize("command", ["measure", "preprocess", "inspect", "train"])
def test_a_card_that_fills_while_segmenting_gives_a_message(command, tmp_path, monkeypatch, capsys):
    (scans := tmp_path / "scans").mkdir()
    for number in (1, 2):
        volume_scan(scans / f"sub-{number}_T1w.nii", moved(brain(), motion((number, 0, 0))))
    (scans / "labels.csv").write_text("participant,diagnosed\nsub-1,yes\nsub-2,no\n")
    monkeypatch.setenv("ADPU_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(Networks, "predict", Mock(side_effect=torch.OutOfMemoryError("CUDA")))
    out = ["--out", str(tmp_path / "out")] * (command != "preprocess")
    assert main([command, "--mri-dir", str(scans), "--device", "cpu", *out]) == 1
    assert re.search("Out of memory.*--device.*repeat the command", capsys.readouterr().err)


@pytest.mark.parametrize("command", ["measure", "preprocess"])
def test_a_gpu_that_is_not_used_is_named_before_any_scan_is_read(
    command, machine, tmp_path, capsys
):
    machine("535.183.01")
    (scans := tmp_path / "scans").mkdir()
    out = ["--out", str(tmp_path / "out")] * (command == "measure")
    main([command, "--mri-dir", str(scans), *out])
    assert "The GPU is not used" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (torch.AcceleratorError("CUDA error: out of memory\nFor debugging"), "another job"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling"), "another job"),
        (torch.AcceleratorError("CUDA error: uncorrectable ECC error"), "doctor --gpu"),
    ],
)
def test_a_failing_card_gives_a_message(error, message):
    with pytest.raises(TrainingError, match=message), running_on(CrossFitSettings(device="cpu")):
        raise error


@pytest.mark.parametrize(
    ("address", "given", "expected"),
    [
        ("127.0.1.1", "", "eno1"),
        ("::1", "", "eno1"),
        ("127.0.1.1", "ib0", "ib0"),
        ("10.1.1.7", "", ""),
    ],
)
def test_the_slurm_job_names_an_interface_where_a_node_resolves_to_loopback(
    tmp_path, address, given, expected
):
    for name, code in {
        "srun": 'shift 2; exec "$@"',
        "getent": f"echo '{address} node-1'",
        "ip": "echo 'default via 10.1.1.1 dev eno1 proto static'; echo '10.2.0.0/16 dev eno2'",
        "torchrun": 'printf "%s\\n" "${GLOO_SOCKET_IFNAME:-}" "$@"',
    }.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{code}\n")
        (tmp_path / name).chmod(0o700)
    job = dict.fromkeys(("SLURM_CPUS_PER_TASK", "SLURM_JOB_NUM_NODES", "SLURM_JOB_ID"), "2")
    job |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GLOO_SOCKET_IFNAME": given}
    script = Path(__file__).parents[2] / "docker" / "train.sbatch"
    said = subprocess.check_output(["bash", script, "--out", "my run"], env=job, text=True)
    assert said.splitlines()[0] == expected and said.endswith("--resume\n--out\nmy run\n")
