"""What can be run: the suites of Zhao, Xu, Jiang and Huang 2022, the methods and their settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from adpu.errors import UserError
from adpu.learn.plan import learner_rules
from adpu.learn.settings import LearnerSettings
from adpu.settings import Settings, read_settings


@dataclass(frozen=True)
class Suite:
    name: str
    dataset: str
    positive: tuple[int, ...]
    labelled: int
    backbone: str
    negative: tuple[int, ...] | None = None  # None: every other class
    caveat: str = ""


_SHARES_PEOPLE = "the given split has every person on both sides"

SUITES = {
    suite.name: suite
    for suite in (
        Suite("mnist", "mnist", (1, 3, 5, 7, 9), 1000, "mlp6"),
        Suite("mnist-2", "mnist", (0, 1, 2, 3, 4), 1000, "mlp6"),
        Suite("fashion", "fashion-mnist", (0, 2, 4, 6), 500, "mlp6"),
        Suite("fashion-2", "fashion-mnist", (1, 4, 7), 500, "mlp6"),
        Suite("cifar", "cifar-10", (0, 1, 8, 9), 1000, "cnn13"),
        Suite("cifar-2", "cifar-10", (3,), 2000, "cnn13", negative=(5,)),
        Suite("alzheimer", "alzheimer", (1, 2, 3), 769, "resnet18", caveat=_SHARES_PEOPLE),
    )
}


@dataclass(frozen=True)
class Method:
    """A way to train, as changes to adpu's own learner."""

    # "own": estimated while training. "true": given. "none": not needed. Else an estimator's name.
    prior: str
    changes: dict[str, Any] = field(default_factory=dict)
    kind: Literal["recipe", "printed", "self-pu"] = "recipe"
    augment: bool = True
    every_label: bool = False


_NO_TEACHER = {"teacher_decay": 0.0, "consistency_weight": 0.0}
_NO_SHARPENING = {"sharpening_weight": 0.0}
# Without a mixture, the paper takes the share of scores above ½ as the prior.
_NO_PRIOR = {"prior_estimator": "pseudo_labels"}
_PLAIN = {"prior_estimator": "fixed", "prior_free_warmup": False, **_NO_TEACHER, **_NO_SHARPENING}
# Without the clamp a logistic loss has no lower bound.
_RISKS = {"upu": {**_PLAIN, "risk": "upu", "surrogate": "sigmoid"}, "nnpu": _PLAIN}

RIVALS = {
    "supervised": Method("none", {**_PLAIN, "risk": "unlabelled_as_negative"}),
    "upu": Method("true", _RISKS["upu"]),
    "nnpu": Method("true", _RISKS["nnpu"]),
    "self-pu": Method("true", {"prior_estimator": "fixed", "surrogate": "sigmoid"}, "self-pu"),
}
ABLATIONS = {
    # The paper's parts.
    "no-part": Method("own", {**_NO_PRIOR, **_NO_TEACHER, **_NO_SHARPENING}),
    "only-prior": Method("own", {**_NO_TEACHER, **_NO_SHARPENING}),
    "only-teacher": Method("own", {**_NO_PRIOR, **_NO_SHARPENING}),
    "only-sharpening": Method("own", {**_NO_PRIOR, **_NO_TEACHER}),
    "no-sharpening": Method("own", _NO_SHARPENING),
    "no-teacher": Method("own", _NO_TEACHER),
    "no-prior": Method("own", _NO_PRIOR),
    "hard-labels": Method("own", {"temperature": 1e-6}),
    # Each departure from the paper, undone.
    "no-augmentation": Method("own", augment=False),
    "weak-sharpening": Method("own", {"sharpening_weight": 1.0}),
    "gaussian-mixture": Method("own", {"prior_estimator": "mixture"}),
    "self-sharpening": Method("own", {"sharpening_target": "soft"}),
    "nnpu-warmup": Method("own", {"prior_free_warmup": False}),
    "clamp": Method("own", {"below_zero": "clamp"}),
    "logistic-loss": Method("own", {"surrogate": "logistic"}),
}
# The logistic loss, which does better than the sigmoid once every label is known.
_CEILING = {**_PLAIN, "surrogate": "logistic"}
COMPARED = {
    "framework": Method("own"),
    "paper": Method("own", kind="printed", augment=False),
    **RIVALS,
    "fully-labelled": Method("true", _CEILING, every_label=True),
    **{
        f"{risk}-{estimator}": Method(estimator, changes)
        for estimator in ("pe", "km1", "km2", "tice", "cdmm", "bbe")
        for risk, changes in _RISKS.items()
    },
}
METHODS = {
    **COMPARED,
    **ABLATIONS,
    "paper-fully-labelled": Method("true", _CEILING, "printed", augment=False, every_label=True),
}


_CIFAR_EPOCHS = 60

# The paper gives neither the starting prior nor the number of epochs.
_PRINTED = LearnerSettings(
    below_zero="clamp",
    prior_estimator="mixture",
    initial_prior=0.5,
    teacher_decay=0.999,
    teacher_ramp=False,
    confidence=0.8,
    sharpening_weight=1.0,
    sharpening_target="soft",
    temperature=0.1,
    epochs=20,
    warmup_epochs=5,
    prior_free_warmup=False,
    learning_rate=5e-4,
    weight_decay=5e-3,
    freeze_batch_norm=False,
)
# The labelled in a batch of 256, which is divided as the training images are.
_PRINTED_LABELLED = {"fashion": 2, "fashion-2": 2, "cifar": 5, "cifar-2": 51}
_TUNABLE = {"epochs", "initial_prior", "consistency_weight", "sharpening_weight"}


def known_name(kind: str, name: str, choices: Mapping[str, object]) -> str:
    """The key in `choices` for what the user typed."""
    if name.lower() not in choices:
        raise UserError(f"There is no {kind} '{name}'. Choose one of: {', '.join(choices)}.")
    return name.lower()


class Variant(BaseModel):
    """Departures from a suite and its recipe. None means no departure."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    epochs: int | None = Field(None, ge=1, le=10_000)
    subset: int | None = Field(None, ge=100)  # at most this many training and test images
    validation: bool | None = None  # score on a part of the training images instead
    initial_prior: float | None = Field(None, gt=0, lt=1)
    given_prior: float | None = Field(None, gt=0, lt=1)  # in the true prior's place
    consistency_weight: float | None = Field(None, ge=0)
    sharpening_weight: float | None = Field(None, ge=0)
    backbone: str | None = None
    labelled: int | None = Field(None, ge=1)

    def changed(self, **changes: object) -> "Variant":
        try:
            return Variant.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            problem = error.errors()[0]
            option = str(problem["loc"][0]).replace("_", "-")
            raise UserError(f"--{option} is {problem['input']}. {problem['msg']}.") from error

    def __str__(self) -> str:
        changes = self.model_dump(exclude_none=True)
        return " ".join(f"{name}={str(value).lower()}" for name, value in changes.items())


@dataclass(frozen=True)
class Experiment:
    """One run of training."""

    suite: Suite
    method: str
    seed: int
    variant: Variant

    @property
    def key(self) -> dict[str, str | int]:
        """The columns that name this experiment in results.csv and history.csv."""
        names = {"suite": self.suite.name, "method": self.method}
        return {**names, "seed": self.seed, "variant": str(self.variant)}

    def __str__(self) -> str:
        return f"{self.suite.name} {self.method} seed {self.seed} {self.variant}".strip()


def mri_settings(method: str) -> Settings:
    """The alzheimer suite's settings: `adpu train`'s, but on the given split, slice by slice."""
    printed = METHODS[method].kind == "printed"
    settings = read_settings(Path("paper") if printed else None)
    changes: dict[str, object] = {"split": "given", "bags": "slice"}
    if not METHODS[method].augment:
        changes["augmentation"] = {"views": 1}
    return settings.changed(changes)


def experiment_settings(experiment: Experiment) -> LearnerSettings:
    recipe = _recipe(experiment.suite, experiment.method, experiment.variant.labelled)
    changes = experiment.variant.model_dump(include=_TUNABLE, exclude_none=True)
    # However short the run, it must get past its warm-up.
    changes["warmup_epochs"] = min(recipe.warmup_epochs, changes.get("epochs", recipe.epochs) // 2)
    return recipe.model_copy(update=changes | METHODS[experiment.method].changes)


def make_experiment(suite: Suite, method: str, seed: int, variant: Variant) -> Experiment:
    """Drops from `variant` whatever changes nothing, so that the same run has one name."""
    usual = _recipe(suite, method, variant.labelled).model_dump(include=_TUNABLE)
    usual |= {"backbone": suite.backbone, "labelled": suite.labelled, "validation": False}
    idle = [name for name, value in usual.items() if getattr(variant, name) == value]
    if METHODS[method].prior != "own":
        idle.append("initial_prior")
    return Experiment(suite, method, seed, variant.changed(**dict.fromkeys(idle)))


def _recipe(suite: Suite, method: str, labelled: int | None) -> LearnerSettings:
    """The settings that a suite trains with: the plan's, or the paper's as printed."""
    on_mri, on_cifar = suite.dataset == "alzheimer", suite.dataset == "cifar-10"
    settings, changes = LearnerSettings(), dict[str, object]()
    if METHODS[method].kind != "printed":
        for rule in learner_rules(labelled or suite.labelled, "blocks" if on_mri else "scratch"):
            changes |= rule.settings["learner"]
    elif on_mri:
        settings = mri_settings(method).learner
    else:
        settings, count = _PRINTED, _PRINTED_LABELLED.get(suite.name, 4)
        changes = {"labelled_per_batch": count, "unlabelled_per_batch": 256 - count}
        changes["consistency_weight"] = 0.3 if on_cifar else 0.05
    return settings.model_copy(update=changes | ({"epochs": _CIFAR_EPOCHS} if on_cifar else {}))
