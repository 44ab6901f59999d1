"""Tests a new run on the people whom it set aside, since they were diagnosed after their scan."""

from dataclasses import replace

import numpy as np

from adpu.cohort.identity import duplicates
from adpu.cohort.participants import Cohort
from adpu.cohort.settings import Sources
from adpu.evaluate.later_diagnosis import against_unlabelled
from adpu.learn.distributed import DistributedContext
from adpu.learn.hardware import Hardware
from adpu.runs.files import write_csv, write_json
from adpu.runs.folder import RunFolder
from adpu.runs.new_scans import NewScans

FILE_NAME = "diagnosed-later.csv"


def score_diagnosed_later(
    run: RunFolder, cohort: Cohort, sources: Sources, hardware: Hardware
) -> None:
    """Adds their scores and the figure to the run. Anyone seen in training counts in no figure."""
    if not (later := cohort.diagnosed_later):
        return
    marks = np.array([duplicates.signature(one.sample.stack.slices) for one in later], "i1")
    own = replace(cohort, participants=later, signatures=marks, notes=())
    own = replace(own, diagnosed_later=cohort.participants)  # so that --measures finds its people
    new = NewScans(run, sources, {}, "evaluate", False, own)
    people = new.scored_by_one_fold(replace(hardware, processes=DistributedContext()))
    people["held_out"] = ~np.logical_or(*new.seen_in_training())
    found = against_unlabelled(people[people.held_out], run.participants)
    columns = ["participant", "score", "age", "sex", "stage", "held_out"]
    write_csv(run.path / FILE_NAME, people[columns].sort_values("score", ascending=False))
    figure = {"diagnosed_after_scan": found.as_json()}
    write_json(run.path / "summary.json", run.summary | figure)
