"""`adpu train`: find, label, preprocess, learn, evaluate and write the run folder."""

import contextlib
import shlex
import time
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from adpu.cohort.build import prepare_cohort
from adpu.cohort.controls import apply_controls
from adpu.cohort.participants import Diagnosed
from adpu.cohort.prepared import Cohort
from adpu.cohort.splits import SplitMember, assign_folds
from adpu.console import progress, say, warn
from adpu.errors import UserError
from adpu.evaluate.scores import pool_folds
from adpu.evaluate.summarise import fingerprint, training_summary
from adpu.learn.bags import TrainingSet
from adpu.learn.cross_fit import CrossFitter
from adpu.learn.data import training_bags
from adpu.learn.hardware import Hardware, running_on
from adpu.learn.networks import ImageClassifier
from adpu.present.report import write_report
from adpu.present.terminal import cohort_lines, result_lines
from adpu.runs import checkpoints
from adpu.runs.files import write_csv, write_json, write_text
from adpu.runs.folder import SOURCE_INDEX, RunFolder, read_json, settings_of
from adpu.runs.models import pretrained_classifier, save_card
from adpu.runs.records import Sources, write_cohort
from adpu.settings import Config, Settings, read_settings


def train(
    sources: Sources | None,
    out: Path | None,
    config: Config,
    changes: Mapping[str, Any],
    resume: bool = False,
    synthetic: bool = False,
) -> Path:
    """`changes` overrides `config`, in the shape of the TOML file. Returns the run folder."""
    began = time.monotonic()
    if resume and out is None:
        raise UserError("--resume needs the run folder to continue. Name it with --out.")
    out = out or unused_name("adpu-run")
    if resume and (out / "summary.json").is_file():
        stored = settings_of(RunFolder(out))
        asked = _resolve_settings(None, stored.model_dump() if config is None else config, changes)
        # A finished run's label settings are filled in, so only those asked for can differ.
        asked_labels = asked.labels.model_dump(exclude_defaults=True)
        _require_same(stored, asked.changed({"labels": stored.labels.model_dump() | asked_labels}))
        with checkpoints.locked(out):
            warn(
                f"{out} had already finished. Its results follow; no scan or label was read again."
            )
            _finish(out)
        return out

    start = _earlier_start(out, resume)
    settings = _resolve_settings(start, config, changes)
    sources = sources or _earlier_sources(out, start)
    with running_on(settings) as hardware, contextlib.ExitStack() as held:
        processes = hardware.processes
        classifier = pretrained_classifier(settings)
        with processes.main_first():  # the others then find the cache filled
            cohort = prepare_for_training(sources, settings)
        participants, hidden = apply_controls(cohort.participants, settings)
        cohort = replace(cohort, participants=participants)
        splits = split_cohort(cohort, settings)
        for line in cohort_lines(participants, len(cohort.table), splits[0], hardware.describe()):
            say(line)
        announce(cohort)

        data = _training_fingerprint(cohort, classifier)
        if start and start["data"] != data:
            raise UserError(
                f"The scans, diagnoses or pretrained weights are not those that {out} started "
                "with. Its checkpoints are untouched: restore them, or train with another --out."
            )
        start = start or {"settings": settings.model_dump(), "data": data, "synthetic": synthetic}
        settings = settings.model_copy(update={"labels": cohort.label_settings})
        if processes.is_main:
            held.enter_context(checkpoints.locked(out))
            _earlier_start(out, resume)  # another process may have taken the folder meanwhile
            checkpoints.write_start(out, start)
            write_text(out / "config.toml", settings.to_toml())
            write_cohort(out, cohort, splits[0], sources)
        processes.wait()

        try:
            everyone = _training_set(cohort, classifier, settings, hardware)
            outcomes = CrossFitter(out, classifier, everyone, settings, hardware).fit_all(splits)
        except KeyboardInterrupt:
            say(f"Continue with: adpu train --resume --out {shlex.quote(str(out))}")
            raise
        if processes.is_main:
            repeats = [
                pool_folds(cohort, folds, outcomes, repeat, hidden)
                for repeat, folds in enumerate(splits, start=1)
            ]
            for card in repeats[0].cards:
                save_card(out, card)
            write_csv(out / "participants.csv", repeats[0].people)
            write_csv(out / "scans.csv", repeats[0].scans)
            summary = training_summary(cohort, repeats, outcomes, settings, hardware)
            summary["synthetic"] = start["synthetic"]
            summary["seconds"] = round(time.monotonic() - began, 1)
            write_json(out / "summary.json", summary)  # its presence marks the run as finished
            _finish(out)
        processes.wait()
    return out


def announce(cohort: Cohort) -> None:
    for note in cohort.notes:
        say(note)
    for warning in cohort.warnings:
        warn(warning)


def unused_name(stem: str) -> Path:
    number = 1
    while (path := Path(stem if number == 1 else f"{stem}-{number}")).exists():
        number += 1
    return path


def _earlier_start(out: Path, resume: bool) -> dict[str, Any] | None:
    start = checkpoints.read_start(out)
    if checkpoints.is_blank(out) or (start and resume):
        return start
    remedy = "Continue it with --resume, or choose" if start else "Choose"
    raise UserError(
        f"{out} already exists, and adpu never overwrites results. {remedy} another --out."
    )


def _resolve_settings(
    start: dict[str, Any] | None, config: Config, changes: Mapping[str, Any]
) -> Settings:
    before = Settings().changed(start["settings"]) if start else None
    settings = (before if before and config is None else read_settings(config)).changed(changes)
    learner = settings.learner
    if learner.warmup_epochs >= learner.epochs:  # a short run still reaches the method proper
        settings = settings.changed({"learner": {"warmup_epochs": learner.epochs // 2}})
    if before:
        _require_same(before, settings)
    return settings


def _require_same(before: Settings, now: Settings) -> None:
    if differences := before.differences(now) - {"device"}:
        raise UserError(
            f"--resume must keep the run's settings, but these differ: "
            f"{', '.join(sorted(differences))}. Leave them out, or train with another --out."
        )


def _earlier_sources(out: Path, start: dict[str, Any] | None) -> Sources:
    if not start or not (out / SOURCE_INDEX).is_file():
        raise UserError("Give the folder of scans with --mri-dir.")
    return Sources.from_index(read_json(out / SOURCE_INDEX))


def prepare_for_training(sources: Sources, settings: Settings) -> Cohort:
    return prepare_cohort(
        sources.mri_dir,
        sources.labels,
        scan_settings=settings.scans,
        label_settings=settings.labels,
        preprocess_settings=settings.preprocess,
        split="given" if settings.split == "given" else "participant",
        pseudonym_key=sources.pseudonym_key,
    )


def split_cohort(cohort: Cohort, settings: Settings) -> list[np.ndarray]:
    members = [SplitMember.of(person) for person in cohort.participants]
    diagnosed = np.mean([member.diagnosed for member in members])
    if settings.prior is not None and settings.prior < diagnosed:
        raise UserError(
            f"--prior {settings.prior:g} is below the share already diagnosed, {diagnosed:.3f}. "
            "Give the prevalence in the whole cohort, the diagnosed included."
        )
    if settings.repeats > 1 and settings.split != "participant":
        raise UserError(f"--split {settings.split} is always the same. Leave out --repeats.")
    return [
        assign_folds(members, settings.split, settings.folds, settings.seed + repeat)
        for repeat in range(settings.repeats)
    ]


def _training_fingerprint(cohort: Cohort, classifier: ImageClassifier) -> str:
    people = [
        [person.id, asdict(SplitMember.of(person)), person.confirmed_healthy, stack.cache_key]
        for person, stack in zip(cohort.participants, cohort.stacks, strict=True)
    ]
    weights = [zlib.crc32(value.numpy().tobytes()) for value in classifier.state_dict().values()]
    return fingerprint([people, weights])


def _training_set(
    cohort: Cohort, classifier: ImageClassifier, settings: Settings, hardware: Hardware
) -> TrainingSet:
    """Here the stages are left behind: the learner gets pixels and who is diagnosed."""
    hardware.place(classifier)
    with progress("Running the frozen layers") as advance:
        bags = training_bags(
            cohort.stacks,
            classifier.frozen,
            settings.augmentation,
            hardware,
            settings.seed,
            advance,
        )
    return TrainingSet(
        bags,
        labelled=np.array([person.diagnosed is Diagnosed.YES for person in cohort.participants]),
        known_negative=np.array([person.confirmed_healthy for person in cohort.participants]),
    )


def _finish(out: Path) -> None:
    run = RunFolder(out)
    report = write_report(run)
    checkpoints.finish(out)
    for line in result_lines(run.summary):
        say(line)
    for warning in run.summary["warnings"]:
        warn(warning)
    say(f"\nThe run is in {out}. Read {report}, or open it with:")
    say(f"  adpu review {shlex.quote(str(out))}")
