"""The settings that each suite trains with: ours, and the paper's as printed."""

from pathlib import Path

from adpu.learn.settings import LearnerSettings
from adpu.settings import Settings, read_settings
from adpu.validation.benchmarks.experiments import Experiment, Variant
from adpu.validation.benchmarks.methods import METHODS
from adpu.validation.benchmarks.suites import Suite

# docs/validation/suites.md says how these were chosen.
_SHARED = LearnerSettings(
    below_zero="ascend",
    prior_estimator="rank_mixture",
    initial_prior=0.5,
    anchor_share=0.5,
    anchor_until=0.5,
    teacher_decay=0.999,
    teacher_ramp=True,
    consistency_weight=0.0,
    confidence=0.8,
    sharpening_target="teacher",
    temperature=0.1,
    epochs=6,
    warmup_epochs=1,
    prior_free_warmup=True,
    learning_rate=2e-3,
    weight_decay=1e-4,
    unlabelled_per_batch=192,
    labelled_per_batch=64,
    freeze_batch_norm=False,
)
RECIPE = _SHARED.model_copy(update={"sharpening_weight": 5.0, "least_rank_slope": 5.0})
_CIFAR = {
    "surrogate": "logistic",
    "learning_rate": 1e-3,
    "sharpening_weight": 1.0,
    # Small batches, so that a run that is shortened to a few epochs still takes hundreds of steps.
    "unlabelled_per_batch": 48,
    "labelled_per_batch": 16,
}
_CIFAR_EPOCHS = 60
_ALZHEIMER = {
    # Only severe cases are labelled, so anchors would count only the severe.
    "prior_estimator": "mixture",
    "epochs": 4,
    "warmup_epochs": 1,
    "unlabelled_per_batch": 64,
    "labelled_per_batch": 16,
}

# The paper gives neither the starting prior nor the number of epochs.
PRINTED = LearnerSettings(
    below_zero="clamp",
    prior_estimator="mixture",
    initial_prior=0.5,
    teacher_decay=0.999,
    teacher_ramp=False,
    consistency_weight=0.05,
    confidence=0.8,
    sharpening_weight=1.0,
    sharpening_target="soft",
    temperature=0.1,
    epochs=20,
    warmup_epochs=5,
    learning_rate=5e-4,
    weight_decay=5e-3,
    unlabelled_per_batch=252,
    labelled_per_batch=4,
    freeze_batch_norm=False,
)
_PRINTED_FOR = {
    # A batch of 256 is divided as the training images are.
    "fashion": {"unlabelled_per_batch": 254, "labelled_per_batch": 2},
    "fashion-2": {"unlabelled_per_batch": 254, "labelled_per_batch": 2},
    "cifar": {"unlabelled_per_batch": 251, "labelled_per_batch": 5},
    "cifar-2": {"unlabelled_per_batch": 205, "labelled_per_batch": 51},
}
_TUNABLE = ("epochs", "initial_prior", "consistency_weight", "sharpening_weight")


def mri_settings(method: str) -> Settings:
    """The alzheimer suite trains as `adpu train` does, but on the given split, slice by slice."""
    printed = METHODS[method].kind == "printed"
    settings = read_settings(Path("paper") if printed else {"learner": _ALZHEIMER})
    changes: dict[str, object] = {"split": "given", "bags": "slice"}
    if not METHODS[method].augment:
        changes["augmentation"] = {"views": 1}
    return settings.changed(changes | METHODS[method].mri_changes)


def experiment_settings(experiment: Experiment) -> LearnerSettings:
    changes = experiment.variant.model_dump(include=set(_TUNABLE), exclude_none=True)
    settings = _recipe(experiment.suite, experiment.method).model_copy(update=changes)
    # However short the run, it must get past its warm-up.
    warmup = min(settings.warmup_epochs, settings.epochs // 2)
    return settings.model_copy(
        update={"warmup_epochs": warmup, **METHODS[experiment.method].changes}
    )


def make_experiment(suite: Suite, method: str, seed: int, variant: Variant) -> Experiment:
    """Drops from `variant` whatever changes nothing, so that the same run has one name."""
    usual = _recipe(suite, method).model_dump(include=set(_TUNABLE))
    usual |= {"backbone": suite.backbone, "labelled": suite.labelled, "validation": False}
    idle = [name for name, value in usual.items() if getattr(variant, name) == value]
    if METHODS[method].prior != "own":
        idle.append("initial_prior")
    return Experiment(suite, method, seed, variant.changed(**dict.fromkeys(idle)))


def _recipe(suite: Suite, method: str) -> LearnerSettings:
    if suite.dataset == "alzheimer":
        return mri_settings(method).learner
    on_cifar = suite.dataset == "cifar-10"
    settings = _SHARED.model_copy(update=_CIFAR) if on_cifar else RECIPE
    if METHODS[method].kind == "printed":
        changes = {
            **_PRINTED_FOR.get(suite.name, {}),
            "consistency_weight": 0.3 if on_cifar else 0.05,
        }
        settings = PRINTED.model_copy(update=changes)
    return settings.model_copy(update={"epochs": _CIFAR_EPOCHS}) if on_cifar else settings
