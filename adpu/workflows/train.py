"""`adpu train`: find, label, preprocess, learn, evaluate and write the run folder."""

import contextlib
import shlex
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from adpu.cohort.build import build_cohort
from adpu.cohort.controls import apply_controls
from adpu.cohort.participants import Cohort
from adpu.cohort.quality import TO_CHECK, scans_to_check
from adpu.cohort.settings import Sources
from adpu.cohort.splits import split_cohort
from adpu.console import announce, progress, say, warn
from adpu.errors import UserError
from adpu.evaluate.operating_point import require_possible
from adpu.evaluate.pooling import pool_folds
from adpu.evaluate.probability import with_probability
from adpu.evaluate.summarise import training_summary, weight_sentences
from adpu.learn.bags import Bags, TrainingSet
from adpu.learn.cross_fit import CrossFitter, Job, Outcome, jobs_of, train_apart
from adpu.learn.data import training_bags
from adpu.learn.distributed import DistributedContext, is_main_process
from adpu.learn.hardware import Hardware, running_on
from adpu.learn.networks import ImageClassifier
from adpu.present.report import write_report
from adpu.present.terminal import cohort_lines, result_lines
from adpu.runs import checkpoints
from adpu.runs.files import unused_name, write_csv, write_json, write_text
from adpu.runs.folder import SOURCE_INDEX, RunFolder, model_checksums, summary_of
from adpu.runs.locks import locked, try_disk
from adpu.runs.models import pretrained_classifier, save_card
from adpu.runs.own_parts import OwnParts
from adpu.runs.plan import plan_run
from adpu.runs.records import recorded_sources, write_cohort
from adpu.runs.start import (
    Start,
    data_fingerprints,
    earlier_start,
    require_settings_of,
    resolve_settings,
)
from adpu.score.visits import Visits
from adpu.settings import Config, Settings
from adpu.workflows.diagnosed_later import score_diagnosed_later
from adpu.workflows.head_start import HeadStart


def train(
    sources: Sources | None,
    out: Path | None,
    config: Config,
    changes: Mapping[str, Any],
    resume: bool = False,
    synthetic: bool = False,
    own: OwnParts | None = None,
) -> Path:
    """`changes` overrides `config`, in the shape of the TOML file. Returns the run folder."""
    began, own = time.monotonic(), own or OwnParts()
    if resume and out is None:
        raise UserError("--resume needs the run folder to continue. Name it with --out.")
    out = out or unused_name("adpu-run")
    if resume and (out / "summary.json").is_file():
        require_settings_of(RunFolder(out), config, changes)
        if not is_main_process():
            return out
        with locked(out):
            warn(
                f"{out} had already finished. Its results follow; no scan or label was read again."
            )
            return _finish(out)
    start = earlier_start(out, resume)
    settings = own.recorded_in(resolve_settings(start, config, changes))
    if not sources and not (start and (out / SOURCE_INDEX).is_file()):
        raise UserError("Give the folder of scans with --mri-dir.")
    sources = sources or recorded_sources(out)

    with running_on(settings) as hardware, contextlib.ExitStack() as held:
        announce((), [*hardware.warnings, *(try_disk(out) if hardware.processes.is_main else ())])
        # Fail now, not after preprocessing. A user's network must wait for the input's size.
        if own.network is None:
            pretrained_classifier(settings, own=own)
        asked, head_start = settings, HeadStart(settings, hardware)
        cohort, splits = _prepare(sources, asked, hardware, head_start)
        heads = all(visit.kind == "volumes" for visit in cohort.visits)
        settings, plan = plan_run(asked, cohort.preprocess, int(cohort.diagnosed.sum()), heads)
        announce(plan)
        classifier = pretrained_classifier(settings, own=own)
        visits = Visits(cohort, settings.preprocess, own.last_step, sources)
        data = data_fingerprints(cohort, visits.volumes, classifier)
        start = start or Start(asked.model_dump(exclude_unset=True), data, synthetic)
        start.require_data(data, out)
        settings = settings.model_copy(update={"labels": cohort.label_settings})
        if hardware.processes.is_main:
            held.enter_context(locked(out))
            if taken := earlier_start(out, resume):  # by another process, meanwhile
                resolve_settings(taken, asked.model_dump(exclude_unset=True), {})
                taken.require_data(data, out)
            start.write(out)
            write_text(out / "config.toml", settings.to_toml())
            write_cohort(out, cohort, splits[0], sources)
        hardware.processes.wait()
        early = head_start.bags(settings, visits.samples)
        outcomes = _learn(out, cohort, visits, early, splits, classifier, settings, hardware)
        if hardware.processes.is_main:
            repeats = [
                pool_folds(cohort, visits, one, outcomes, n, settings)
                for n, one in enumerate(splits, 1)
            ]
            for card in repeats[0].cards:
                save_card(out, card)
            summary = training_summary(cohort, visits, repeats, outcomes, settings, hardware)
            people = with_probability(repeats[0].people, summary.calibration)
            write_csv(out / "participants.csv", people)
            write_csv(out / "scans.csv", repeats[0].scans)
            facts: dict[str, Any] = {
                "synthetic": start.synthetic,
                "plan": [*plan, *weight_sentences(repeats[0].cards, visits)],
                "seconds": round(time.monotonic() - began, 1),
            }
            facts["checksums"] = model_checksums(out)
            write_csv(out / TO_CHECK, scans_to_check(cohort, summary.for_age))
            write_csv(out / "visits.csv", repeats[0].visits)
            write_csv(
                out / "measures.csv", visits.measures_table(repeats[0].cards[0].measure_curves)
            )
            write_json(out / "summary.json", summary.as_json() | facts)  # marks the run finished
            score_diagnosed_later(RunFolder(out, own), cohort, sources, hardware)
            _finish(out)
        hardware.processes.wait()
    return out


def _prepare(
    sources: Sources, settings: Settings, hardware: Hardware, head_start: HeadStart
) -> tuple[Cohort, list[np.ndarray]]:
    with hardware.processes.main_first():  # the others then find the cache filled
        cohort = build_cohort(sources, settings, head_start=head_start.begin)
    cohort = apply_controls(cohort, settings)
    if settings.prior is not None and settings.prior < (share := cohort.diagnosed.mean()):
        raise UserError(
            f"--prior {settings.prior:g} is below the share already diagnosed, {share:.3f}. "
            "Give the prevalence in the whole cohort, the diagnosed included."
        )
    splits = split_cohort(cohort, settings)
    fewest = min(int(cohort.diagnosed[folds > 0].sum()) for folds in splits)
    require_possible(settings.flag_top, settings.recall, fewest)
    lines = cohort_lines(cohort.participants, len(cohort.table), splits[0], hardware.describe())
    announce([*lines, *cohort.notes], cohort.warnings)
    return cohort, splits


def _learn(
    out: Path,
    cohort: Cohort,
    visits: Visits,
    bags: Bags | None,
    splits: list[np.ndarray],
    classifier: ImageClassifier,
    settings: Settings,
    hardware: Hardware,
) -> dict[Job, Outcome]:
    """Here the stages are left behind: the learner gets samples and who is diagnosed."""
    healthy = np.array([person.confirmed_healthy for person in cohort.participants])
    groups, processes = np.array([one.group for one in cohort.participants]), hardware.processes
    apart = train_apart(classifier, len(jobs_of(splits, settings)), processes.size)
    if apart:
        hardware = replace(hardware, processes=DistributedContext())
    store = checkpoints.RunCheckpoints(out, writes=hardware.processes.is_main)
    hardware.place(classifier)
    try:
        if bags is None:
            with progress("Running the frozen layers") as advance:
                frozen, augmentation = classifier.frozen, settings.augmentation
                bags = training_bags(
                    visits.stacks, frozen, augmentation, hardware, settings.seed, advance
                )
        everyone = TrainingSet(bags.subset(visits.index), cohort.diagnosed, healthy)
        with progress("Training") as advance:
            demographics = visits.demographics[visits.index]
            fitter = CrossFitter(
                store, classifier, everyone, demographics, groups, bags, settings, hardware
            )
            if not apart:
                return fitter.fit_all(splits, advance)
            fitter.fit_all(splits, advance, slice(processes.rank, None, processes.size))
            processes.wait()
            return fitter.fit_all(splits, advance) if processes.is_main else {}  # from checkpoints
    except KeyboardInterrupt:
        say(f"Continue with: adpu train --resume --out {shlex.quote(str(out))}")
        raise


def _finish(out: Path) -> Path:
    run = RunFolder(out)
    report = write_report(run)
    checkpoints.finish(out)
    announce(result_lines(summary_of(run)))
    say(f"The run is in {out}. Read {report}, or open it with:")
    say(f"  adpu review {shlex.quote(str(out))}")
    return out
