"""Where a cohort comes from, and how its scans and tables are read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from adpu.preprocess.settings import PreprocessSettings
from adpu.scans.settings import ScanSettings


@dataclass(frozen=True)
class Sources:
    mri_dir: Path
    labels: tuple[Path, ...] = ()
    pseudonym_key: Path | None = None


class LabelSettings(BaseModel):
    """An empty value means: work it out from the table, and say what was decided."""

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


class CohortSettings(BaseModel):
    seed: int = Field(0, ge=0, lt=2**63)
    split: Literal["participant", "given", "site"] = "participant"
    folds: int = Field(5, ge=1, le=100)
    repeats: int = Field(1, ge=1, le=100)
    hide_diagnosed: float = Field(0.0, ge=0, lt=1)
    shuffle_labels: bool = False

    scans: ScanSettings = ScanSettings()
    labels: LabelSettings = LabelSettings()
    preprocess: PreprocessSettings = PreprocessSettings()
