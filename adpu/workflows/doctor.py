"""`adpu doctor`: check an install without the network, and name the remedy for each failure."""

import importlib
import platform
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from adpu import __version__
from adpu.cache_folder import cache_folder
from adpu.console import say
from adpu.errors import TrainingError, UserError

_LIBRARIES = ("torch", "timm", "monai", "nibabel", "pydicom", "SimpleITK", "streamlit", "cv2")
_REINSTALL = "Install adpu again, in a new virtual environment."


def doctor(device: str | None, weights: str | None, out: Path, gpu: bool = False) -> None:
    """Run every check. Each does its own importing, since a broken import is a finding too."""
    checks: dict[str, Callable[[], str]] = {
        "libraries": _libraries,
        "device": lambda: _device(device),
        "weights": lambda: _weights(weights),
        "decoders": _decoders,
        "segmenter": lambda: _segmenter("cpu"),
        "cache folder": lambda: _writable(cache_folder(), "Set ADPU_CACHE_DIR to one of your own."),
        "output folder": lambda: _writable(out, "Work in a folder of your own, or give --out."),
    }
    failed = _run(checks)
    if gpu and "libraries" not in failed:
        say("\nThe lines below hold nothing about patients or folders, and can be sent to us.")
        failed += _run(_gpu_checks(weights))
    if failed:
        raise UserError(f"These checks failed: {', '.join(failed)}. The remedies are above.")


def _run(checks: dict[str, Callable[[], str]]) -> list[str]:
    failed = []
    for name, check in checks.items():
        try:
            say(f"ok      {name}: {check()}")
        except Exception as error:  # whatever breaks, the other checks still run
            explained = isinstance(error, UserError | TrainingError)
            advice = error if explained else f"{error!r}. {_REINSTALL}"
            say(f"FAILED  {name}: {advice}")
            failed.append(name)
    return failed


def _libraries() -> str:
    for name in _LIBRARIES:
        try:
            importlib.import_module(name)
        except ImportError as error:
            remedy = (
                "Install Debian's libgl1 and libglib2.0-0." if "libG" in str(error) else _REINSTALL
            )
            raise UserError(f"{name} can't be imported ({error}). {remedy}") from error
    if not find_spec("adpu_review"):
        raise UserError(f"The review app is missing. {_REINSTALL}")
    return "all import"


def _device(device: str | None) -> str:
    import torch

    from adpu.learn.hardware import running_on
    from adpu.learn.settings import CrossFitSettings

    with running_on(CrossFitSettings(device=device or "auto")) as hardware, hardware.autocast():
        if hardware.warnings:
            raise UserError(f"{hardware.warnings[0]} Or accept the CPU with --device cpu.")
        layer = hardware.place(torch.nn.Conv2d(1, 2, 3))
        layer(hardware.send(torch.ones(1, 1, 8, 8))).sum().backward()
    return hardware.describe()


def _weights(weights: str | None) -> str:
    from adpu.runs.models import pretrained_classifier
    from adpu.settings import Settings

    settings = Settings().changed({"network": {"weights": weights}})
    pretrained_classifier(settings, download=False)
    return f"{settings.network.backbone} is on this machine"


def _decoders() -> str:
    from pydicom import uid
    from pydicom.pixels import get_decoder

    syntaxes = (uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless)
    if missing := [syntax.name for syntax in syntaxes if not get_decoder(syntax).is_available]:
        raise UserError(f"None for {', '.join(missing)}. Install python-gdcm, pyjpegls and pillow.")
    return "JPEG lossless, JPEG-LS, JPEG 2000 and RLE"


def _segmenter(device: str) -> str:
    from adpu.validation.devices import segmenter_against_cpu

    return segmenter_against_cpu(device)


def _writable(folder: Path, remedy: str) -> str:
    from adpu.runs.locks import try_disk

    return " ".join([f"{folder} can be written and locked.", *try_disk(folder, remedy)])


def _gpu_checks(weights: str | None) -> dict[str, Callable[[], str]]:
    import torch

    from adpu.learn import gpus
    from adpu.settings import Settings
    from adpu.validation.devices import train_on, training_against_cpu

    usable, problem = gpus.usable_gpus()
    settings = Settings().changed({"network": {"weights": weights}})
    on_cpu = cache(lambda: train_on("cpu", "fp32", settings))

    def machine() -> str:
        facts = (
            f"adpu {__version__}, torch {torch.__version__} for CUDA {torch.version.cuda}, driver "
            f"{gpus.driver_version()}, Python {platform.python_version()}, {platform.platform()}, "
            f"{'enough' if gpus.has_shared_memory() else 'under 1 GiB of'} shared memory"
        )
        if problem or not usable:
            raise UserError(f"{problem or 'No NVIDIA GPU or driver was found.'} ({facts})")
        return facts

    def training(number: int, precision: str) -> str:
        figures = training_against_cpu(f"cuda:{number}", precision, settings, on_cpu())
        return f"{figures}; {torch.cuda.mem_get_info(number)[0] / 2**30:.0f} GiB free"

    checks: dict[str, Callable[[], str]] = {"GPUs": machine}
    for number in usable:
        checks[f"cuda:{number}, segmenter"] = partial(_segmenter, f"cuda:{number}")
        for precision in ("fp32", "auto"):
            checks[f"cuda:{number}, training in {precision}"] = partial(training, number, precision)
    return checks
