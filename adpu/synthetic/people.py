"""Who is in a synthetic cohort: the planted truth, before any image is made."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from adpu.errors import UserError

HEALTHY = "NonDemented"

# Stage: its share of the diseased, and its range of severity. `brain` says what that does.
_STAGES = {
    "VeryMildDemented": (0.50, (0.6, 1.5)),
    "MildDemented": (0.35, (1.5, 2.4)),
    "ModerateDemented": (0.15, (2.4, 3.4)),
}
_YOUNG_SHARE = 0.25  # of those with no disease
SITES = ("synthetic-A", "synthetic-B", "synthetic-C")  # each has a scanner of its own
_SPARING_SHARE = 0.2  # of the diseased

OtherDisease = Literal["none", "frontal_atrophy", "hydrocephalus"]


@dataclass(frozen=True)
class Person:
    """One synthetic person. `seed` fixes the anatomy and, with `visit`, the pose and the noise.

    Changing only `severity` gives the same brain with more or less disease.
    """

    participant_id: str
    seed: int
    diagnosed: bool = False
    stage: str = HEALTHY
    severity: float = 0.0
    spares_hippocampus: bool = False
    other_disease: OtherDisease = "none"
    age: float = 74
    sex: Literal["F", "M"] = "F"
    site: str = SITES[0]
    visit: int = 1

    @property
    def diseased(self) -> bool:
        return self.stage != HEALTHY


def draw_people(
    people: int = 200,
    *,
    prevalence: float = 0.4,
    diagnosed_share: float = 0.5,
    seed: int = 0,
    severe_only: bool = False,
    other_disease_share: float = 0.0,
) -> list[Person]:
    """Exactly `round(people * prevalence)` are diseased. They are older than the rest.

    `diagnosed_share` of them are diagnosed: a random draw or, with `severe_only`, the most severe.
    `other_disease_share` of everyone else have another disease, and the stage NonDemented.
    """
    shares = {
        "prevalence": prevalence,
        "diagnosed_share": diagnosed_share,
        "other_disease_share": other_disease_share,
    }
    for name, share in shares.items():
        if not 0 <= share <= 1:
            raise UserError(f"{name} is {share}. Give a share from 0 to 1.")
    if people < 1 or seed < 0:
        raise UserError("A synthetic cohort needs at least one person, and a seed of 0 or more.")

    random = np.random.default_rng(seed)
    diseased = round(people * prevalence)
    stages = _stages(diseased) + [HEALTHY] * (people - diseased)
    severity = np.zeros(people)
    severity[:diseased] = [random.uniform(*_STAGES[stage][1]) for stage in stages[:diseased]]
    at_random = random.permutation(diseased)
    first_seen = np.argsort(-severity[:diseased]) if severe_only else at_random
    diagnosed = set(first_seen[: round(diseased * diagnosed_share)].tolist())
    others = range(diseased, diseased + round((people - diseased) * other_disease_share))
    kinds: tuple[OtherDisease, ...] = ("frontal_atrophy", "hydrocephalus")
    digits = max(3, len(str(people)))
    return [
        Person(
            participant_id=f"sub-{number:0{digits}d}",
            seed=int(random.integers(2**62)),
            diagnosed=index in diagnosed,
            stage=stages[index],
            severity=float(severity[index]),
            spares_hippocampus=index < diseased and random.random() < _SPARING_SHARE,
            other_disease=kinds[index % 2] if index in others else "none",
            age=_draw_age(random, index < diseased or index in others),
            sex="F" if random.random() < 0.5 else "M",
            site=SITES[random.integers(len(SITES))],
        )
        for number, index in enumerate(random.permutation(people).tolist(), start=1)
    ]


def stage_at(severity: float) -> str:
    """The disease begins before any stage shows it."""
    return [HEALTHY, *(name for name, (_, (least, _)) in _STAGES.items() if severity >= least)][-1]


def _draw_age(random: np.random.Generator, has_a_disease: bool) -> int:
    """As in a hospital's archive, where many are scanned young, for a headache or a fit."""
    if not has_a_disease and random.random() < _YOUNG_SHARE:
        return int(random.integers(20, 60))
    return int(np.clip(random.normal(77 if has_a_disease else 73, 7.5), 55, 95))


def _stages(diseased: int) -> list[str]:
    ends = np.round(np.cumsum([share for share, _ in _STAGES.values()]) * diseased).astype(int)
    return np.repeat(list(_STAGES), np.diff(ends, prepend=0)).tolist()
