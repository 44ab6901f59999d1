"""The methods that a suite compares, each as changes to adpu's own learner."""

from dataclasses import dataclass, field
from typing import Any, Literal

from adpu.errors import UserError

ESTIMATORS = ("pe", "km1", "km2", "tice", "cdmm", "bbe")


@dataclass(frozen=True)
class Method:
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
        for estimator in ESTIMATORS
        for risk, changes in _RISKS.items()
    },
}
METHODS = {
    **COMPARED,
    **ABLATIONS,
    "paper-fully-labelled": Method("true", _CEILING, "printed", augment=False, every_label=True),
}


def check_method(name: str) -> str:
    if name.lower() not in METHODS:
        raise UserError(f"There is no method '{name}'. Choose from: {', '.join(METHODS)}.")
    return name.lower()
