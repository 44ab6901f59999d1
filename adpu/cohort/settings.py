"""Where a cohort comes from, and how its scans and tables are read."""

import datetime
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, field_validator

from adpu.preprocess.settings import PreprocessSettings
from adpu.records.settings import LabelSettings
from adpu.scans.settings import ScanSettings

Purpose = Literal["train", "inspect", "predict", "evaluate"]


@dataclass(frozen=True)
class Sources:
    mri_dir: Path
    labels: tuple[Path, ...] = ()
    pseudonym_key: Path | None = None
    mapping: Path | None = None
    measures: tuple[Path, ...] = ()  # tables of the user's own volumes
    # From the run that scores these scans: the key that adpu made for it, and the IDs it shows.
    default_key: Path | None = None
    shown_ids: tuple[str, ...] = ()


class CohortSettings(BaseModel):
    seed: int = Field(0, ge=0, lt=2**63)
    split: Literal["participant", "given", "site"] = "participant"
    folds: int = Field(5, ge=1, le=100)
    repeats: int = Field(1, ge=1, le=100)
    hide_diagnosed: float = Field(0.0, ge=0, lt=1)
    shuffle_labels: bool = False
    device: str = "auto"

    codes: tuple[str, ...] = ()  # the starts of the codes that diagnose; Alzheimer's if empty
    exclude_codes: tuple[str, ...] = ()
    min_codes: int = Field(1, ge=1, le=100)  # on different days
    other_dementia_overrules: bool = False
    min_age: float | None = Field(None, ge=0, le=120)
    max_age: float | None = Field(None, ge=0, le=120)
    as_of: str = ""  # YYYY-MM-DD; what happened later is kept for evaluation

    scans: ScanSettings = ScanSettings()
    labels: LabelSettings = LabelSettings()
    preprocess: PreprocessSettings = PreprocessSettings()

    @property
    def as_of_date(self) -> datetime.date | None:
        return datetime.date.fromisoformat(self.as_of) if self.as_of else None

    def for_purpose(self, purpose: Purpose) -> Self:
        """Drop a trained run's limits where they don't bind the cohorts that it is used on."""
        if purpose in ("train", "inspect"):
            return self
        labels = self.labels.model_copy(update={"accept_missing_scans": True})
        changes: dict[str, Any] = {"as_of": "", "split": "participant", "labels": labels}
        if purpose == "predict":
            changes |= {"min_age": None, "max_age": None, "exclude_codes": ()}
        return self.model_copy(update=changes)

    @field_validator("codes", "exclude_codes", mode="before")
    @classmethod
    def _starts_of_codes(cls, given: Any) -> tuple[str, ...]:
        texts = map(str, given if isinstance(given, list | tuple) else [given])
        typed = (re.sub(r"(?<=\d),(?=\d\d?\b)", ".", text.strip().upper()) for text in texts)
        codes = [code for text in typed for code in re.split(r"[,;\s]+", text)]
        codes = [re.sub(r"\.?[*%]$|\.[-X]*$", "", code) for code in codes]
        if not all(re.fullmatch(r"[0-9A-Z]+(\.[0-9A-Z]+)?", code) for code in codes):
            raise ValueError("each should be a code or its start, such as G30, and not a range")
        return tuple(codes)

    @field_validator("as_of", mode="before")
    @classmethod
    def _iso_date(cls, given: Any) -> str:
        try:
            return str(given) and datetime.date.fromisoformat(str(given).strip()).isoformat()
        except ValueError:
            raise ValueError("it should be a date with the year first, as in 2020-12-31") from None
