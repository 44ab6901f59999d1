"""`adpu benchmark` and `adpu study`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

_SUITES = "mnist, mnist-2, fashion, fashion-2, cifar, cifar-2 or alzheimer"
_DEFAULT_OUT = Path("adpu-benchmark")

DataDir = Annotated[
    Path | None,
    Option(help="The four idx files, or train/CLASS/ and test/CLASS/. Without it, a download."),
]
Out = Annotated[Path, Option(help="Where results.csv goes. Repeat a stopped command to resume it.")]
Seeds = Annotated[list[int] | None, Option(help="Repeatable. The paper's are 0 to 4.")]
Epochs = Annotated[int | None, Option(help="Warm-up included. By default, the suite's own.")]
InitialPrior = Annotated[float | None, Option(help="Where an estimated prior starts.")]
Subset = Annotated[int | None, Option(help="Shorten: use at most N training and N test images.")]
Validation = Annotated[
    bool, Option("--validation", help="Score on a part of the training images, not the test set.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Weights = Annotated[Path | None, Option(help="For alzheimer: the backbone's safetensors file.")]
NoTrain = Annotated[bool, Option("--no-train", help="Only tabulate the runs that --out holds.")]


def benchmark(
    suite: Annotated[str, Argument(help=f"{_SUITES}.")],
    data_dir: DataDir = None,
    out: Out = _DEFAULT_OUT,
    method: Annotated[
        list[str] | None,
        Option(
            help="Repeatable: framework (the default), shipped, paper, supervised, upu, nnpu, "
            "self-pu, fully-labelled, or upu- or nnpu- followed by pe, km1, km2, tice, cdmm or bbe."
        ),
    ] = None,
    seed: Seeds = None,
    epochs: Epochs = None,
    initial_prior: InitialPrior = None,
    subset: Subset = None,
    validation: Validation = False,
    device: Device = "auto",
    weights: Weights = None,
    no_train: NoTrain = False,
) -> None:
    """Check the learner on one of the paper's public suites."""
    from adpu.validation.benchmarks.experiments import Variant
    from adpu.validation.benchmarks.grid import Grid
    from adpu.workflows.benchmark import run_benchmark

    variant = Variant().changed(
        epochs=epochs, initial_prior=initial_prior, subset=subset, validation=validation
    )
    grid = Grid(out, data_dir, seed or (), variant, device, weights, train=not no_train)
    typer.echo(run_benchmark(suite, method or (), grid))


def study(
    name: Annotated[
        str,
        Argument(
            help="methods, ablation, misset-prior, starts, weights, backbones, labels or t-tests."
        ),
    ],
    suite: Annotated[str | None, Option(help=f"{_SUITES}. Each study has a default.")] = None,
    data_dir: DataDir = None,
    out: Out = _DEFAULT_OUT,
    seed: Seeds = None,
    epochs: Epochs = None,
    subset: Subset = None,
    validation: Validation = False,
    device: Device = "auto",
    weights: Weights = None,
    no_train: NoTrain = False,
) -> None:
    """Repeat one of the paper's experiments, as a table and a plot."""
    from adpu.validation.benchmarks.experiments import Variant
    from adpu.validation.benchmarks.grid import Grid
    from adpu.workflows.benchmark import run_study

    variant = Variant().changed(epochs=epochs, subset=subset, validation=validation)
    grid = Grid(out, data_dir, seed or (), variant, device, weights, train=not no_train)
    typer.echo(run_study(name, suite, grid))
