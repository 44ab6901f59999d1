"""A person's visit, as all that a model may be shown of it. There is no place here for a stage."""

from dataclasses import dataclass, field

from adpu.preprocess.stack import Stack
from adpu.scans.scan import Scan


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
class Sample:
    participant: str
    scans: tuple[Scan, ...]  # one volume, or pictures in slice order
    stack: Stack = field(compare=False)  # pixels and geometry
    covariates: Covariates = Covariates()
    session: str = "visit-1"  # unique to the person, and safe to show: no date and no free text
    days: float | None = 0.0  # since the person's first visit; None if that isn't known

    @property
    def kind(self) -> str:
        return "pictures" if self.scans[0].kind == "picture" else "volumes"
