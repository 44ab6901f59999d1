"""What a run started from, to which `--resume` holds it."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from adpu.cohort.participants import Cohort
from adpu.errors import UserError
from adpu.evaluate.summarise import fingerprint
from adpu.learn.networks import ImageClassifier
from adpu.runs.checkpoints import START, UNFINISHED
from adpu.runs.files import is_scratch, is_unused, make_private_folder, write_json
from adpu.runs.folder import DEMO_COHORT, RunFolder, settings_of
from adpu.settings import Config, Settings, read_settings


@dataclass(frozen=True)
class Start:
    settings: dict[str, Any]
    data: dict[str, str] | str  # from `data_fingerprints`; release 0.1 kept a single one
    synthetic: bool

    def write(self, run: Path) -> None:
        make_private_folder(run / UNFINISHED)
        write_json(run / START, asdict(self))

    @classmethod
    def read(cls, run: Path) -> "Start | None":
        """None unless adpu started a run there."""
        try:
            return TypeAdapter(cls).validate_json((run / START).read_bytes())
        except (OSError, ValueError):
            return None

    def require_data(self, data: Mapping[str, str], run: Path) -> None:
        """Refuse to go on with anything but what the finished folds were trained on."""
        if isinstance(self.data, str):
            raise UserError(
                f"{run} was started by adpu 0.1, which kept too little to tell whether the data "
                "has changed since. Finish it with that version, or train with another --out."
            )
        if changed := [name for name, digest in data.items() if self.data.get(name) != digest]:
            raise UserError(
                f"The {changed[0]} are not those that {run} started with. Its checkpoints are "
                "untouched: restore them, or train with another --out."
            )


def _is_harmless(entry: Path) -> bool:
    if entry.name == UNFINISHED:
        return is_unused(entry)
    return entry.name == DEMO_COHORT or is_scratch(entry)


def earlier_start(out: Path, resume: bool) -> Start | None:
    """None if `out` is free: it may hold the demo's scans, or what a start killed at once left."""
    start = Start.read(out)
    free = all(map(_is_harmless, out.iterdir())) if out.is_dir() else is_unused(out)
    if resume if start else free:
        return start
    remedy = "Continue it with --resume, or choose" if start else "Choose"
    raise UserError(
        f"{out} already exists, and adpu never overwrites results. {remedy} another --out."
    )


def resolve_settings(start: Start | None, config: Config, changes: Mapping[str, Any]) -> Settings:
    before = read_settings(start.settings) if start else None
    settings = (before if before and config is None else read_settings(config)).changed(changes)
    if before:
        _require_same(before.differences(settings))
    return settings


def _require_same(differences: set[str]) -> None:
    if differences := differences - {"device", "format_version"}:
        raise UserError(
            f"--resume must keep the run's settings, but these differ: "
            f"{', '.join(sorted(differences))}. Leave them out, or train with another --out."
        )


def require_settings_of(run: RunFolder, config: Config, changes: Mapping[str, Any]) -> None:
    stored, asked = settings_of(run), read_settings(config).changed(changes)
    # Only what is asked for can differ: a finished run's other settings were filled in.
    asked = asked.for_cohort(stored.preprocess)
    _require_same(asked.differences(stored, given_only=True) - {"learner.warmup_epochs"})


def data_fingerprints(
    cohort: Cohort, volumes: pd.DataFrame, classifier: ImageClassifier
) -> dict[str, str]:
    """Fingerprint all that training reads, part by part, under the names that messages use."""
    people = cohort.participants
    samples = [sample for one in people for sample in (one.sample, *one.visits)]
    parts: dict[str, list[Any]] = {
        "participants": [[one.id, one.group, one.side] for one in people],
        "scans": [[one.participant, one.stack.cache_key] for one in samples],
        "diagnoses": [[one.is_diagnosed, one.confirmed_healthy] for one in people],
        "ages, sexes or sites": [asdict(one.covariates) for one in samples],
        "measures": [volumes.to_csv()],
        "pretrained weights": [
            zlib.crc32(value.numpy().tobytes()) for value in classifier.state_dict().values()
        ],
    }
    return {name: fingerprint(facts) for name, facts in parts.items()}
