"""The settings that each suite trains with: the plan's, or the paper's as printed."""

from pathlib import Path

from adpu.learn.plan import Trained, learner_rules
from adpu.learn.settings import LearnerSettings
from adpu.settings import Settings, read_settings
from adpu.validation.benchmarks.experiments import Experiment, Variant
from adpu.validation.benchmarks.methods import METHODS
from adpu.validation.benchmarks.suites import Suite

_CIFAR_EPOCHS = 60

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
    prior_free_warmup=False,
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
    settings = read_settings(Path("paper") if printed else None)
    changes: dict[str, object] = {"split": "given", "bags": "slice"}
    if not METHODS[method].augment:
        changes["augmentation"] = {"views": 1}
    return settings.changed(changes)


def experiment_settings(experiment: Experiment) -> LearnerSettings:
    changes = experiment.variant.model_dump(include=set(_TUNABLE), exclude_none=True)
    settings = _recipe(experiment.suite, experiment.method, experiment.variant.labelled).model_copy(
        update=changes
    )
    # However short the run, it must get past its warm-up.
    warmup = min(settings.warmup_epochs, settings.epochs // 2)
    return settings.model_copy(
        update={"warmup_epochs": warmup, **METHODS[experiment.method].changes}
    )


def make_experiment(suite: Suite, method: str, seed: int, variant: Variant) -> Experiment:
    """Drops from `variant` whatever changes nothing, so that the same run has one name."""
    usual = _recipe(suite, method, variant.labelled).model_dump(include=set(_TUNABLE))
    usual |= {"backbone": suite.backbone, "labelled": suite.labelled, "validation": False}
    idle = [name for name, value in usual.items() if getattr(variant, name) == value]
    if METHODS[method].prior != "own":
        idle.append("initial_prior")
    return Experiment(suite, method, seed, variant.changed(**dict.fromkeys(idle)))


def _recipe(suite: Suite, method: str, labelled: int | None) -> LearnerSettings:
    on_mri, on_cifar = suite.dataset == "alzheimer", suite.dataset == "cifar-10"
    trained: Trained = "blocks" if on_mri else "scratch"
    settings, changes = LearnerSettings(), dict[str, object]()
    if METHODS[method].kind != "printed":
        for rule in learner_rules(labelled or suite.labelled, trained):
            changes |= rule.settings["learner"]
    elif on_mri:
        settings = mri_settings(method).learner
    else:
        settings, changes = PRINTED, dict(_PRINTED_FOR.get(suite.name, {}))
        changes["consistency_weight"] = 0.3 if on_cifar else 0.05
    return settings.model_copy(update=changes | ({"epochs": _CIFAR_EPOCHS} if on_cifar else {}))
