"""Reading a finished run. docs/reference/run-folder.md describes the format."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import ValidationError

from adpu.errors import UserError
from adpu.evaluate.summary import FORMAT_VERSION, Summary
from adpu.runs.files import read_csv
from adpu.runs.own_parts import OwnParts
from adpu.score.people import COLUMN_TYPES

if TYPE_CHECKING:
    from adpu.settings import Settings

DEMO_COHORT = "synthetic-cohort"
SOURCE_INDEX = Path("private", "sources.json")
SIGNATURES = Path("private", "signatures.safetensors")

_SCORED = {"participant", "score", "flagged", "diagnosed", "stage", "fold", "held_out"}


class RunFolder:
    """Opening checks the summary; the tables are read when first asked for."""

    def __init__(self, path: Path, own: OwnParts | None = None) -> None:
        self.path, self._own = Path(path), own or OwnParts()
        # Only the first release's `predict` and `evaluate` left scores with no settings or models.
        self._has_models = (self.path / "config.toml").is_file()
        scored = all((self.path / name).is_file() for name in ("scans.csv", "summary.json"))
        if not self._has_models and (not scored or (self.path / "models").exists()):
            raise UserError(
                f"{self.path} is not a run folder: it has no config.toml. "
                "Give the folder that `adpu train`, `predict` or `evaluate` wrote."
            )
        if not (self.path / "summary.json").is_file():
            raise UserError(
                f"The run in {self.path} has not finished. If it was stopped, continue it with "
                f"`adpu train --resume --out {self.path}`."
            )
        self.summary: dict[str, Any] = read_json(self.path / "summary.json")
        version = self.summary.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise UserError(f"{self.path} was written by a newer adpu. Upgrade adpu to open it.")
        try:
            self._summary = Summary.model_validate(self._completed_summary())
        except (ValidationError, KeyError) as error:
            raise damaged(self.path / "summary.json") from error

    def _completed_summary(self) -> dict[str, Any]:
        if self._has_models or "folds" in self.summary:
            return self.summary
        from adpu.runs.first_release import completed_summary  # other results open without torch

        return completed_summary(
            self.summary, self._read("participants.csv", COLUMN_TYPES, _SCORED)
        )

    @cached_property
    def participants(self) -> pd.DataFrame:
        if not self._has_models:
            people = self._table("participants.csv", COLUMN_TYPES, _SCORED | {"reference"})
            return people.assign(hidden=False, outside_age_range=False)
        return self._table("participants.csv", COLUMN_TYPES, _SCORED | {"reference", "hidden"})

    @cached_property
    def scans(self) -> pd.DataFrame:
        return self._table("scans.csv", COLUMN_TYPES, _SCORED | {"scan"})

    @cached_property
    def cohort(self) -> pd.DataFrame:
        return self._table("cohort.csv", {"diagnosed": bool, "fold": float}, {"scan", "status"})

    @cached_property
    def history(self) -> pd.DataFrame:
        if not self._has_models:
            return pd.DataFrame()
        path = self.path / "history.csv"
        try:
            history = pd.read_csv(path, dtype={"prior_failure": str})
            return history.assign(prior_failure=history["prior_failure"].fillna(""))
        except (OSError, ValueError, KeyError) as error:
            raise damaged(path) from error

    def _read(self, name: str, types: dict[str, type], needed: set[str]) -> pd.DataFrame:
        try:
            table = read_csv(self.path / name, types)
        except (OSError, ValueError, AttributeError) as error:
            raise damaged(self.path / name) from error
        if not needed <= set(table):
            raise damaged(self.path / name)
        return table

    def _table(self, name: str, types: dict[str, type], needed: set[str]) -> pd.DataFrame:
        require_private_part(self)
        table = self._read(name, types, needed)
        # A file cut short between two rows would otherwise give other figures without a word.
        if len(table) != self._summary.rows.get(name, len(table)):
            raise damaged(self.path / name)
        # All of another cohort's people were tested, as if in one fold.
        return table.assign(fold=1.0) if self._summary.is_external and "score" in table else table


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise damaged(path) from error


def model_checksums(run: Path) -> dict[str, str]:
    """Of the files that decide a score, for `summary.json`."""
    paths = [run / "config.toml", *sorted((run / "models").glob("fold-*"))]
    return {path.relative_to(run).as_posix(): _checksum(path) for path in paths}


def require_intact(run: Path, *paths: Path) -> None:
    """Release 0.1 kept no checksums, and its runs pass."""
    expected = read_json(run / "summary.json").get("checksums", {})
    for path in paths:
        if (digest := expected.get(path.relative_to(run).as_posix())) and digest != _checksum(path):
            raise UserError(
                f"{path} is not the file that this run wrote: it is edited, cut off, damaged or "
                "another run's. Restore it from a copy, or train again."
            )


def _checksum(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise damaged(path) from error
    if path.suffix != ".safetensors":  # copying text through Windows may change its line ends
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()


def damaged(path: Path) -> UserError:
    return UserError(
        f"{path} is missing, edited or damaged. Restore it from a copy, or train again."
    )


# These are functions so that they stay out of the public `Run`, whose names are kept for ever.


def summary_of(run: RunFolder) -> Summary:
    return run._summary


def own_parts_of(run: RunFolder) -> OwnParts:
    return run._own


def has_models(run: RunFolder) -> bool:
    return run._has_models


def require_models(run: Path) -> None:
    if not (run / "config.toml").is_file():
        raise UserError(
            f"{run} holds scores, but no models or settings. Give the run that scored these "
            "people, or score them again with it."
        )


def settings_of(run: RunFolder) -> "Settings":
    from adpu.settings import read_settings  # here, so that reading results needs no torch

    if not has_models(run):  # enough to show its scans; nothing is scored or described by these
        return read_settings({"format_version": 1})
    require_intact(run.path, run.path / "config.toml")
    return read_settings(run.path / "config.toml", stored=True)


def visits_of(run: RunFolder) -> pd.DataFrame | None:
    """None for a run of release 0.1."""
    if "visits.csv" not in summary_of(run).rows and not (run.path / "visits.csv").exists():
        return None
    return run._table("visits.csv", COLUMN_TYPES, {"participant", "score", "flagged"})


def visits_with_measures(run: RunFolder) -> pd.DataFrame:
    """With `shown` true at each index visit. Release 0.1 recorded none."""
    if (visits := visits_of(run)) is None:
        return pd.DataFrame(columns=["participant", "shown"])
    names = ["participant", "session"]
    measures = run._table("measures.csv", {}, set(names)).drop(columns=names)
    table = visits.join(measures.replace("", "nan").astype(float))
    table = table.drop_duplicates(names, keep="last")
    return table.assign(shown=table.session == table.participant.map(index_sessions(run)))


def unscored(run: RunFolder) -> dict[str, str]:
    """Who was found but got no score, and why. A scan that names nobody stands for its person."""
    left = run.cohort[~run.cohort.participant.isin(run.participants.participant)]
    return dict(
        zip(left.participant.where(left.participant != "", left.scan), left.reason, strict=True)
    )


def index_sessions(run: RunFolder) -> dict[str, str]:
    return {one["id"]: one.get("session", "") for one in source_index(run)["participants"]}


def source_index(run: RunFolder) -> dict[str, Any]:
    require_private_part(run)
    return read_json(run.path / SOURCE_INDEX)


def require_private_part(run: RunFolder) -> None:
    if summary_of(run).exported:
        raise UserError(
            f"{run.path} is an export, which holds nothing about individual people. "
            "Give the run folder that it was made from."
        )
