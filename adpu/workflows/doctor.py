"""`adpu doctor`: check an install without the network, and name the remedy for each failure."""

import importlib
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from adpu.console import say
from adpu.errors import UserError

_LIBRARIES = ("torch", "timm", "monai", "nibabel", "pydicom", "SimpleITK", "streamlit", "cv2")
_REINSTALL = "Install adpu again, in a new virtual environment."


def doctor(device: str | None, weights: str | None, out: Path) -> None:
    """The checks do their own importing, since a broken import is one of the findings."""
    checks: dict[str, Callable[[], str]] = {
        "libraries": _libraries,
        "device": lambda: _device(device),
        "weights": lambda: _weights(weights),
        "decoders": _decoders,
        "template": _template,
        "cache folder": _cache,
        "output folder": lambda: _writable(out, "Work in a folder of your own, or give --out."),
    }
    failed = []
    for name, check in checks.items():
        try:
            say(f"ok      {name}: {check()}")
        except Exception as error:  # whatever breaks, the other checks still run
            advice = error if isinstance(error, UserError) else f"{error!r}. {_REINSTALL}"
            say(f"FAILED  {name}: {advice}")
            failed.append(name)
    if failed:
        raise UserError(f"These checks failed: {', '.join(failed)}. The remedies are above.")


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

    from adpu.learn.hardware import choose_hardware

    hardware = choose_hardware(device or "auto")
    if device is None and hardware.device.type == "cpu" and Path("/dev/nvidiactl").exists():
        raise UserError(
            "There is an NVIDIA GPU, but this torch can't use it. Update the driver or install "
            "a torch built for it; or accept the CPU with --device cpu."
        )
    layer = hardware.place(torch.nn.Conv2d(1, 2, 3))
    with hardware.autocast():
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


def _template() -> str:
    from adpu.preprocess.template import load_template

    return f"MNI152, {'×'.join(map(str, load_template().brain.shape))} voxels"


def _cache() -> str:
    from adpu.cache_folder import cache_folder

    return _writable(cache_folder(), "Set ADPU_CACHE_DIR to a folder of your own.")


def _writable(folder: Path, remedy: str) -> str:
    nearest = next(
        path for path in (folder.absolute(), *folder.absolute().parents) if path.exists()
    )
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(bytes(2**20))
    except OSError as error:
        raise UserError(f"Can't write in {folder}: {error.strerror}. {remedy}") from error
    return f"{folder} can be written"
