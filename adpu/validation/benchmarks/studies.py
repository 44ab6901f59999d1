"""The paper's experiments, each as the arms that it compares."""

from dataclasses import dataclass
from typing import Literal

from adpu.errors import UserError
from adpu.validation.benchmarks.backbones import BACKBONES
from adpu.validation.benchmarks.methods import ABLATIONS, COMPARED, RIVALS


@dataclass(frozen=True)
class Arm:
    """A method, with at most one field of `Variant` set to `value`."""

    method: str
    varies: str = ""
    value: float | str = ""

    @property
    def changes(self) -> dict[str, float | str]:
        return {self.varies: self.value} if self.varies else {}


@dataclass(frozen=True)
class Study:
    title: str
    suite: str  # unless the user names another
    arms: tuple[Arm, ...]
    plot: Literal["arms", "curves", "epochs", "differences"] = "arms"
    axis: str = ""  # what the curves run along
    seeds: tuple[int, ...] = (0,)


def _each(*methods: str) -> tuple[Arm, ...]:
    return tuple(Arm(method) for method in methods)


def _sweep(method: str, varies: str, *values: float | str) -> tuple[Arm, ...]:
    return tuple(Arm(method, varies, value) for value in values)


_STARTS = (0.1, 0.3, 0.5, 0.8)

STUDIES = {
    "methods": Study("Every method", "fashion", _each(*COMPARED)),
    "ablation": Study("Ablation", "fashion", _each("framework", *ABLATIONS)),
    "misset-prior": Study(
        "Accuracy against a mis-set prior",
        "fashion-2",
        _sweep("framework", "initial_prior", *_STARTS) + _sweep("nnpu", "given_prior", *_STARTS),
        "curves",
        "The prior that a method is given or starts from",
    ),
    "starts": Study(
        "The prior by epoch",
        "fashion-2",
        _sweep("framework", "initial_prior", *_STARTS) + _sweep("paper", "initial_prior", *_STARTS),
        "epochs",
    ),
    "weights": Study(
        "Consistency (λ1) and sharpening (λ2)",
        "fashion",
        _sweep("framework", "consistency_weight", 0.0, 0.05, 0.3, 1.0)
        + _sweep("framework", "sharpening_weight", 0.0, 1.0, 5.0, 15.0),
        "curves",
        "Weight",
    ),
    "backbones": Study("Backbones", "cifar", _sweep("framework", "backbone", *BACKBONES)),
    "labels": Study(
        "Number of labelled positives",
        "fashion",
        _sweep("framework", "labelled", 50, 100, 500, 2000)
        + _sweep("nnpu", "labelled", 50, 100, 500, 2000),
        "curves",
        "Labelled positives",
    ),
    "t-tests": Study(
        "The framework against each rival, paired by seed",
        "fashion",
        _each("framework", *RIVALS),
        "differences",
        seeds=(0, 1, 2, 3, 4),
    ),
}


def find_study(name: str) -> Study:
    if name.lower() not in STUDIES:
        raise UserError(f"There is no study '{name}'. Choose one of: {', '.join(STUDIES)}.")
    return STUDIES[name.lower()]
