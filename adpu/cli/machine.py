"""The commands that try a machine: doctor and speed."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

from adpu.cli.options import MriDir, Out, checked, with_options
from adpu.workflows import options as shared


class SpeedOptions(shared.PreprocessOptions, shared.DeviceOption, total=False):
    seed: shared.Seed
    weights: shared.Weights


def doctor(
    device: shared.Device = None,
    weights: shared.Weights = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where runs will be written.")] = Path(),
    gpu: Annotated[
        bool, Option("--gpu", help="Compare each GPU's results with the CPU's.")
    ] = False,
) -> None:
    """Check the install, offline: device, weights, decoders and writable folders."""
    from adpu.workflows.doctor import doctor

    doctor(device, weights, out, gpu)


@with_options
def speed(
    mri_dir: MriDir,
    out: Out,
    epochs: Annotated[int, Option(min=2, metavar="N", help="The baseline's epochs.")] = 4,
    slices: Annotated[int, Option(min=1, metavar="N", help="Its slices of each person.")] = 4,
    holdouts: Annotated[int, Option(min=0, metavar="N", help="How many folds it trains.")] = 1,
    **options: Unpack[SpeedOptions],
) -> None:
    """Time a whole run by stage, from an empty cache, beside a plain MONAI baseline."""
    sources = checked(mri_dir, out, options, shared.settings_from(options), "train")
    from adpu.workflows.speed import measure_speed

    config, changes = shared.config_from(options), shared.changes_from(options)
    print(measure_speed(sources, out, config, changes, epochs, slices, holdouts))
