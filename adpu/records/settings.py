"""How label tables are read."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class LabelSettings(BaseModel):
    """How to read label tables. An empty value is worked out from the table, and said."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    positive: tuple[str, ...] = ()  # stages that count as diagnosed
    healthy: tuple[str, ...] = ()  # stages that are the reference negatives
    id_column: str = ""
    path_column: str = ""
    diagnosed_column: str = ""
    stage_column: str = ""
    confirmed_healthy_column: str = ""
    sheet: str = ""
    date_order: Literal["auto", "dmy", "mdy"] = "auto"
    window_days: int = Field(default=180, ge=0, le=36_500)
    accept_missing_scans: bool = False
    verdicts_as_diagnosed: bool = False

    @property
    def named_columns(self) -> dict[str, str]:
        """The headings that the user named, by role."""
        roles = ("path", "diagnosed", "stage", "confirmed_healthy")
        names = {"participant": self.id_column} | {r: getattr(self, f"{r}_column") for r in roles}
        return {role: name for role, name in names.items() if name}
