"""People, with what training may see kept apart by type from what only evaluation may."""

import enum
from dataclasses import dataclass
from typing import Literal

from adpu.scans.scan import Scan


class Diagnosed(enum.Enum):
    """All that training and the choice of folds see. Unknown does not mean healthy."""

    YES = "yes"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Stage:
    """A reference rating such as CDR, for evaluation only. `rank` orders stages by severity."""

    name: str
    healthy: bool
    rank: float = 0.0


@dataclass(frozen=True)
class Covariates:
    """What could explain a score in the disease's place. None means not recorded."""

    age: float | None = None
    sex: str | None = None
    site: str | None = None
    scanner: str | None = None
    protocol: str | None = None
    year: int | None = None


@dataclass(frozen=True)
class Participant:
    """One person, with their index volume or their pictures in slice order.

    Under the given split, a person on both sides appears twice, once per `side`.
    """

    id: str
    scans: tuple[Scan, ...]
    diagnosed: Diagnosed
    group: str  # shared by people suspected of being the same person; otherwise `id`
    stage: Stage | None = None
    confirmed_healthy: bool = False
    covariates: Covariates = Covariates()
    side: Literal["train", "test"] | None = None  # set under the given split only
    unblinded: bool = False  # diagnosed only by a reviewer who had seen a score
