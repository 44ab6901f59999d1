"""Reads a finished run. docs/reference/run-folder.md describes the format."""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import ValidationError

from adpu.errors import UserError
from adpu.evaluate.summary import FORMAT_VERSION, Summary, TrainingSummary, read_summary
from adpu.records.settings import LabelSettings
from adpu.runs.files import read_csv
from adpu.runs.own_parts import OwnParts
from adpu.score.people import COLUMN_TYPES
from adpu.settings import Settings, read_settings

DEMO_COHORT = "synthetic-cohort"
SOURCE_INDEX = Path("private", "sources.json")
SIGNATURES = Path("private", "signatures.safetensors")

_VISIT = ["participant", "session"]
_SCORED = {"participant", "score", "flagged", "diagnosed", "stage", "fold", "held_out"}

Folder = TypeVar("Folder", bound="RunFolder")


class RunFolder:
    """A folder of results. Opening checks the summary, and a table is read when first used."""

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
            self._summary = read_summary(self._completed_summary())
        except (ValidationError, KeyError) as error:
            raise damaged(self.path / "summary.json") from error

    def _completed_summary(self) -> dict[str, Any]:
        """Add the keys that the first release's predictions lack. No stored figure changes."""
        if self._has_models or "folds" in self.summary:
            return self.summary
        from adpu.evaluate.external import unknown_prevalence  # other results open without torch
        from adpu.evaluate.results import unvalidated

        people, threshold = self._read("participants.csv", _SCORED), self.summary["threshold"]
        point = dict.fromkeys(("flag_top", "recall", "threshold_range", "withheld"))
        return {
            **unvalidated(people, for_age=False).as_json(),
            "split": "none",
            "image_level": None,
            "folds": 1,
            "prior": unknown_prevalence(None, people).as_json(),
            "repeats": [],
            "unusual_distance": 0.0,  # who is unusual is stored, and nobody else can be scored
            "rows": {"participants.csv": self.summary["cohort"]["participants"]},
            "hardware": "not recorded",
            "operating_point": point | {"threshold": threshold, "fold_thresholds": [threshold]},
            **self.summary,
        }

    @cached_property
    def participants(self) -> pd.DataFrame:
        if not self._has_models:
            people = self._table("participants.csv", _SCORED | {"reference"})
            return people.assign(hidden=False, outside_age_range=False)
        return self._table("participants.csv", _SCORED | {"reference", "hidden"})

    @cached_property
    def visits(self) -> pd.DataFrame:
        if "visits.csv" not in self._summary.rows and not (self.path / "visits.csv").exists():
            return pd.DataFrame(columns=_VISIT)  # the first release kept none
        return self._table("visits.csv", {*_VISIT, "score", "flagged"})

    @cached_property
    def measures(self) -> pd.DataFrame:
        if self.visits.empty:
            return self.visits
        table = self._table("measures.csv", set(_VISIT))
        return table[_VISIT].join(table.drop(columns=_VISIT).replace("", "nan").astype(float))

    @cached_property
    def scans(self) -> pd.DataFrame:
        return self._table("scans.csv", _SCORED | {"scan"})

    @cached_property
    def cohort(self) -> pd.DataFrame:
        return self._table("cohort.csv", {"scan", "status"})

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

    def _read(self, name: str, needed: set[str]) -> pd.DataFrame:
        try:
            table = read_csv(self.path / name, COLUMN_TYPES)
        except (OSError, ValueError, AttributeError) as error:
            raise damaged(self.path / name) from error
        if not needed <= set(table):
            raise damaged(self.path / name)
        return table

    def _table(self, name: str, needed: set[str]) -> pd.DataFrame:
        require_private_part(self)
        table = self._read(name, needed)
        # A file cut short between two rows would otherwise give other figures without a word.
        if len(table) != self._summary.rows.get(name, len(table)):
            raise damaged(self.path / name)
        if isinstance(self._summary, TrainingSummary) or "score" not in table:
            return table
        return table.assign(fold=1.0)  # all of another cohort's people were tested


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise damaged(path) from error


def model_checksums(run: Path) -> dict[str, str]:
    """Hash the files that decide a score, for `summary.json`."""
    paths = [run / "config.toml", *sorted((run / "models").glob("fold-*"))]
    return {path.relative_to(run).as_posix(): _checksum(path) for path in paths}


def require_intact(run: Path, *paths: Path) -> None:
    """Refuse files that differ from their checksums. The first release kept none."""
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


def reopen(run: Folder) -> Folder:
    """Forget what was read, after the folder has changed."""
    for table in ("participants", "visits", "measures", "scans"):
        vars(run).pop(table, None)
    type(run).__init__(run, run.path, run._own)
    return run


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


def settings_of(run: RunFolder) -> Settings:
    if not has_models(run):  # enough to show its scans; nothing is scored or described by these
        return read_settings({"format_version": 1})
    require_intact(run.path, run.path / "config.toml")
    return read_settings(run.path / "config.toml", stored=True)


def settings_for_new_scans(run: RunFolder, changes: Mapping[str, Any]) -> Settings:
    """Keep how training made its pixels, and forget what it knew of its tables and machine."""
    require_models(run.path)
    trained = settings_of(run)
    stages = LabelSettings(positive=trained.labels.positive, healthy=trained.labels.healthy)
    local = trained.model_copy(update={"labels": stages, "device": "auto", "precision": "auto"})
    return local.changed({"scans": {"analyze_orientation": ""}}).changed(changes)


def visits_with_measures(run: RunFolder) -> pd.DataFrame:
    """Join each visit's score and measures, with `shown` true at the index visit."""
    table = run.visits.join(run.measures.drop(columns=_VISIT)).drop_duplicates(_VISIT, keep="last")
    return table.assign(shown=table.session == table.participant.map(index_sessions(run)))


def unscored(run: RunFolder) -> dict[str, str]:
    """Give the reason for each person who got no score, or for their scan if it names nobody."""
    left = run.cohort[~run.cohort.participant.isin(run.participants.participant)]
    return {row.participant or row.scan: row.reason for row in left.itertuples()}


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
