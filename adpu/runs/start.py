"""What a run started from, to which `--resume` holds it."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from adpu.cohort.participants import Cohort
from adpu.cohort.splits import SplitMember
from adpu.errors import UserError
from adpu.evaluate.summarise import fingerprint
from adpu.learn.networks import ImageClassifier
from adpu.runs.checkpoints import UNFINISHED
from adpu.runs.disks import LEFTOVERS
from adpu.runs.files import make_private_folder, write_json
from adpu.runs.folder import DEMO_COHORT, RunFolder, read_json, settings_of
from adpu.settings import Config, Settings, read_settings

_START = Path(UNFINISHED, "start.json")


@dataclass(frozen=True)
class Start:
    settings: dict[str, Any]
    data: str  # a fingerprint of the scans, diagnoses and pretrained weights
    synthetic: bool

    def write(self, run: Path) -> None:
        make_private_folder(run / UNFINISHED)
        write_json(run / _START, asdict(self))


def _is_harmless(entry: Path) -> bool:
    return entry.name in (UNFINISHED, DEMO_COHORT) or entry.name.startswith(LEFTOVERS)


def earlier_start(out: Path, resume: bool) -> Start | None:
    """None if `out` is free: it may hold the demo's scans, or what a start killed at once left."""
    start = Start(**read_json(out / _START)) if (out / _START).is_file() else None
    free = all(map(_is_harmless, out.iterdir())) if out.is_dir() else not out.exists()
    if resume if start else free:
        return start
    remedy = "Continue it with --resume, or choose" if start else "Choose"
    raise UserError(
        f"{out} already exists, and adpu never overwrites results. {remedy} another --out."
    )


def resolve_settings(start: Start | None, config: Config, changes: Mapping[str, Any]) -> Settings:
    before = read_settings(start.settings) if start else None
    settings = (before if before and config is None else read_settings(config)).changed(changes)
    learner = settings.learner
    if learner.warmup_epochs >= learner.epochs:  # a short run still reaches the method proper
        settings = settings.changed({"learner": {"warmup_epochs": learner.epochs // 2}})
    if before:
        _require_same(before, settings)
    return settings


def _require_same(before: Settings, now: Settings) -> None:
    if differences := before.differences(now) - {"device", "format_version"}:
        raise UserError(
            f"--resume must keep the run's settings, but these differ: "
            f"{', '.join(sorted(differences))}. Leave them out, or train with another --out."
        )


def require_settings_of(run: RunFolder, config: Config, changes: Mapping[str, Any]) -> None:
    stored = settings_of(run)
    asked = resolve_settings(None, stored.model_dump() if config is None else config, changes)
    asked = asked.for_cohort(stored.preprocess)
    # A finished run's label settings are filled in, so only those asked for can differ.
    asked_labels = asked.labels.model_dump(exclude_defaults=True)
    _require_same(stored, asked.changed({"labels": stored.labels.model_dump() | asked_labels}))


def data_fingerprint(cohort: Cohort, classifier: ImageClassifier) -> str:
    people = [
        [one.id, asdict(SplitMember.of(one)), one.confirmed_healthy, one.sample.stack.cache_key]
        for one in cohort.participants
    ]
    weights = [zlib.crc32(value.numpy().tobytes()) for value in classifier.state_dict().values()]
    return fingerprint([people, weights])
