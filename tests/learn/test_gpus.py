"""With torch's view of the GPUs mocked. tests/workflows/test_cuda.py needs real ones."""

import pytest
import torch

from adpu.cli import main
from adpu.errors import TrainingError, UserError
from adpu.learn import gpus
from adpu.learn.hardware import choose_hardware, running_on
from adpu.learn.settings import CrossFitSettings


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def machine(driver, cards=(), cuda="13.0"):
        """`cards` has each one's capability and free bytes; None if it is too full to say."""

        def memory(number):
            if cards[number][1] is None:
                raise RuntimeError("CUDA error: out of memory")
            return cards[number][1], 0

        (tmp_path / "version").write_text(f"NVRM version: x86_64 Kernel Module  {driver}  Mon 2024")
        monkeypatch.setattr(gpus, "DRIVER_FILE", tmp_path / "version")
        monkeypatch.setattr(torch.version, "cuda", cuda)
        for name, answer in {
            "is_available": lambda: bool(cards),
            "device_count": lambda: len(cards),
            "get_arch_list": lambda: ["sm_75", "sm_80", "sm_100"],
            "get_device_capability": lambda one: cards[getattr(one, "index", one)][0],
            "get_device_name": lambda _: "Tesla V100",
            "mem_get_info": memory,
        }.items():
            monkeypatch.setattr(torch.cuda, name, answer)

    return machine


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


def test_a_card_that_this_build_dropped_is_named(machine):
    machine("580.65", [((7, 0), 10)])
    assert "no code for the Tesla V100" in choose_hardware().warnings[0]


def test_the_freest_card_is_taken_and_fp32_is_fp32(machine, monkeypatch):
    machine("580.65", [((8, 0), None), ((8, 0), 5), ((8, 0), 9), ((7, 0), 99)])
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    switched = []
    for kind in ("flash", "mem_efficient", "cudnn"):
        monkeypatch.setattr(torch.backends.cuda, f"enable_{kind}_sdp", switched.append)
    assert str(choose_hardware().device) == "cuda:2"
    assert not torch.backends.cudnn.allow_tf32 and switched == [False] * 3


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
