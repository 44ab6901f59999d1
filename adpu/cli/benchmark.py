"""`adpu benchmark` and `adpu study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Argument, echo

from adpu.cli.options import with_options
from adpu.workflows.options import DeviceOption, usual

if TYPE_CHECKING:
    from adpu.workflows.benchmark import Grid

_SUITES = "mnist, mnist-2, fashion, fashion-2, cifar, cifar-2 or alzheimer."
_STUDIES = "methods, ablation, misset-prior, starts, weights, backbones, labels or t-tests."
_METHODS = (
    "Repeatable: framework (the default), paper, supervised, upu, nnpu, self-pu, "
    "fully-labelled, or upu- or nnpu- followed by pe, km1, km2, tice, cdmm or bbe."
)


class GridOptions(DeviceOption, total=False):
    data_dir: Annotated[Path, usual("The idx files, or train/ and test/. Else a download.", "DIR")]
    out: Annotated[Path, usual("adpu-benchmark by default. Repeat a command to resume it.", "DIR")]
    seed: Annotated[list[int], usual("Repeatable. The paper's are 0 to 4.", "N")]
    epochs: Annotated[int, usual("Warm-up included. By default, the suite's own.", "N")]
    subset: Annotated[int, usual("Use at most N training and N test images.", "N")]
    validation: Annotated[bool, usual("Score on a part of the training images, not the test set.")]
    weights: Annotated[Path, usual("For alzheimer: the backbone's safetensors file.", "FILE")]
    no_train: Annotated[bool, usual("Only tabulate the runs that --out holds.")]


@with_options
def benchmark(
    suite: Annotated[str, Argument(help=_SUITES)],
    method: Annotated[list[str] | None, usual(_METHODS, "NAME")] = None,
    initial_prior: Annotated[float | None, usual("Where an estimated prior starts.", "P")] = None,
    **options: Unpack[GridOptions],
) -> None:
    """Check the learner on one of the paper's public suites."""
    from adpu.workflows.benchmark import run_benchmark

    echo(run_benchmark(suite, method or (), _grid(options, initial_prior)))


@with_options
def study(
    name: Annotated[str, Argument(help=_STUDIES)],
    suite: Annotated[str | None, usual(f"{_SUITES} Each study has a default.", "NAME")] = None,
    **options: Unpack[GridOptions],
) -> None:
    """Repeat one of the paper's experiments, as a table and a plot."""
    from adpu.workflows.benchmark import run_study

    echo(run_study(name, suite, _grid(options)))


def _grid(given: GridOptions, initial_prior: float | None = None) -> "Grid":
    from adpu.validation.benchmarks.experiments import Variant
    from adpu.workflows.benchmark import Grid

    variant = Variant().changed(
        epochs=given["epochs"],
        subset=given["subset"],
        validation=bool(given["validation"]),
        initial_prior=initial_prior,
    )
    out, seeds = given["out"] or Path("adpu-benchmark"), given["seed"] or ()
    device, train = given["device"] or "auto", not given["no_train"]
    return Grid(out, given["data_dir"], seeds, variant, device, given["weights"], train)
