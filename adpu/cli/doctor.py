"""`adpu doctor`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from adpu.cli import options as shared


def doctor(
    device: shared.Device = None,
    weights: shared.Weights = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where runs will be written.")] = Path(),
    gpu: Annotated[
        bool, Option("--gpu", help="Train on each GPU, and compare with the CPU.")
    ] = False,
) -> None:
    """Check the install, offline: device, weights, decoders and writable folders."""
    from adpu.workflows.doctor import doctor

    doctor(device, weights, out, gpu)
