"""A network or transform that the user gives in Python. Code is never stored with a run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from adpu.errors import UserError
from adpu.learn.settings import OWN_BACKBONE

if TYPE_CHECKING:
    from torch import nn

    from adpu.preprocess.own_transform import OwnTransform
    from adpu.settings import Settings


@dataclass(frozen=True)
class OwnParts:
    network: "nn.Module | None" = None
    transform: Callable[[Any], Any] | None = None

    @cached_property
    def last_step(self) -> "OwnTransform | None":
        from adpu.preprocess.own_transform import OwnTransform  # results open without torch

        return None if self.transform is None else OwnTransform(self.transform)

    def recorded_in(self, settings: "Settings") -> "Settings":
        backbone = None if self.network is None else OWN_BACKBONE
        return settings.changed(
            {"network": {"backbone": backbone}, "transform_check": self._check()}
        )

    def require_those_of(self, settings: "Settings") -> None:
        check, wanted = self._check(), settings.transform_check
        for name, needed, given in (
            ("network", settings.network.backbone == OWN_BACKBONE, self.network is not None),
            ("transform", wanted is not None, check is not None),
        ):
            if needed and not given:
                raise UserError(
                    f"This run uses your own {name}, whose code adpu never stores. Give it again "
                    f"in Python, as in adpu.load_run(path, {name}=...)."
                )
            if given and not needed:
                raise UserError(f"This run was trained without {name}=. Leave that out.")
        if check and wanted and not math.isclose(check, wanted, rel_tol=1e-3, abs_tol=1e-2):
            raise UserError("transform= is not the one that this run was trained with. Give that.")

    def _check(self) -> float | None:
        return round(self.last_step.probe((80, 96))[1], 4) if self.last_step else None
