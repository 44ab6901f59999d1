"""One run of a grid: a suite, a method, a seed and any departure from the suite as defined."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from adpu.errors import UserError
from adpu.validation.benchmarks.suites import Suite


class Variant(BaseModel):
    """None means as the suite and its recipe have it."""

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
