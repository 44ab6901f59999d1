"""The learner's plan: the settings that follow from the data, by a few stated rules."""

from dataclasses import dataclass
from typing import Any

from adpu.learn.settings import LearnerSettings

MANY_LABELLED = 100


@dataclass(frozen=True)
class Rule:
    """One choice, as settings and as the sentence that explains it."""

    choices: dict[str, Any]
    reason: str
