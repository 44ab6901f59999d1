"""How the learner trains, by two stated rules. `adpu train` and the paper's suites share them."""

from typing import Any, Literal, NamedTuple

Trained = Literal["head", "blocks", "scratch"]

MANY_LABELLED = 400


class Rule(NamedTuple):
    settings: dict[str, Any]  # in the shape of the config file
    reason: str


_SCHEDULES: dict[Trained, dict[str, Any]] = {
    "head": {"epochs": 14, "warmup_epochs": 5, "anchor_until": 0.35}
    | {"anchor_share": 0.1, "sharpening_weight": 0.3}
    | {"unlabelled_per_batch": 48, "labelled_per_batch": 16},
    "blocks": {},
    "scratch": {"epochs": 6, "warmup_epochs": 1, "learning_rate": 2e-3, "weight_decay": 1e-4}
    | {"unlabelled_per_batch": 192, "labelled_per_batch": 64, "freeze_batch_norm": False},
}
_SCHEDULE_REASONS: dict[Trained, str] = {
    "head": "A head alone gets many epochs, few anchors, gentle sharpening, and less weight decay "
    "the more are diagnosed.",
    "blocks": "Pretrained layers are trained briefly and slowly, so that they keep what they know.",
    "scratch": "A network from random weights is trained fast, in large batches.",
}


def learner_rules(labelled: int, trained: Trained) -> list[Rule]:
    """Choose the prior's estimator by the number labelled, and the schedule by what is trained."""
    estimator, schedule = "anchored_mixture", {"anchor_share": 0.2} | _SCHEDULES[trained]
    reason = f"With fewer than {MANY_LABELLED} diagnosed, a mixture of two bell curves"
    if labelled >= MANY_LABELLED:
        estimator = "rank_mixture"
        schedule = {"anchor_share": 0.5, "sharpening_weight": 5.0} | _SCHEDULES[trained]
        reason = f"With {MANY_LABELLED} or more diagnosed, a mixture on ranks"
    if trained == "head":
        schedule["weight_decay"] = min(20.0, round(1500 / max(labelled, 1), 1))
    return [
        Rule({"learner": {"prior_estimator": estimator}}, f"{reason} estimates the prior."),
        Rule({"learner": schedule}, _SCHEDULE_REASONS[trained]),
    ]
