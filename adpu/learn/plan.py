"""How the learner trains, by two stated rules. `adpu train` and the paper's suites share them."""

from typing import Any, Literal, NamedTuple

Trained = Literal["head", "blocks", "scratch"]

MANY_LABELLED = 400


class Rule(NamedTuple):
    settings: dict[str, Any]  # in the shape of the config file
    reason: str


_SCHEDULES: dict[Trained, dict[str, Any]] = {
    "head": {"epochs": 14, "anchor_until": 0.3}
    | {"unlabelled_per_batch": 48, "labelled_per_batch": 16},
    "blocks": {},
    "scratch": {"epochs": 6, "warmup_epochs": 1, "learning_rate": 2e-3, "weight_decay": 1e-4}
    | {"unlabelled_per_batch": 192, "labelled_per_batch": 64, "freeze_batch_norm": False},
}
_SCHEDULE_REASONS: dict[Trained, str] = {
    "head": "A head alone gets many epochs, and less weight decay the more are diagnosed.",
    "blocks": "Pretrained layers are trained briefly and slowly, so that they keep what they know.",
    "scratch": "A network from random weights is trained fast, in large batches.",
}


def learner_rules(labelled: int, trained: Trained) -> list[Rule]:
    """Choose the prior's estimator by the number labelled, and the schedule by what is trained."""
    prior = Rule(
        {"learner": {"prior_estimator": "anchored_mixture", "anchor_share": 0.2}},
        f"With fewer than {MANY_LABELLED} diagnosed, a fifth of them anchor a mixture of two bell "
        "curves that estimates the prior, and sharpening is gentle.",
    )
    if labelled >= MANY_LABELLED:
        many = {"prior_estimator": "rank_mixture", "anchor_share": 0.5, "sharpening_weight": 5.0}
        prior = Rule(
            {"learner": many},
            f"With {MANY_LABELLED} or more diagnosed, half of them anchor a mixture on ranks that "
            "estimates the prior, and sharpening is strong.",
        )
    schedule = _SCHEDULES[trained]
    if trained == "head":
        schedule = schedule | {"weight_decay": min(20.0, round(1500 / max(labelled, 1), 1))}
    return [prior, Rule({"learner": schedule}, _SCHEDULE_REASONS[trained])]
