"""Runs a cohort's visits through preprocessing, in the view that their pixels show."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from adpu.cohort.eligibility import Eligibility
from adpu.cohort.findings import Findings
from adpu.cohort.identity.matching import Subject
from adpu.cohort.identity.visits import Candidate, Stacks, Visit
from adpu.cohort.participants import Participant
from adpu.cohort.settings import CohortSettings
from adpu.console import progress
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.scans.choice import BY_SERIES

if TYPE_CHECKING:
    from adpu.preprocess.pipeline import Keep

_VISITS_LOOKED_AT = 5
_VOTES_NEEDED = 0.6


def preprocess_visits(
    candidates: Sequence[Candidate],
    done: Stacks,
    eligibility: Eligibility,
    settings: CohortSettings,
    findings: Findings,
    keep: "Keep | None" = None,
    then: Callable[[Stack], None] | None = None,
) -> tuple[list[Candidate], Stacks]:
    """Those who have a usable visit, and the stacks of every visit so far.

    A scan that proves unusable is left out, and its visit's next best is tried.
    """
    from adpu.learn.hardware import segmenting_on
    from adpu.preprocess.pipeline import prepare_stacks  # MONAI takes seconds to import

    ready, stacks = list(candidates), dict(done)
    while due := [(c.person, v) for c in ready for v in c.visits if v.scan_names not in stacks]:
        visits = [visit.scans for _, visit in due]
        with segmenting_on(settings.device) as device, progress("Preprocessing") as advance:
            results = prepare_stacks(
                visits, settings.scans, settings.preprocess, advance, device, keep, then
            )
        for (person, visit), result in zip(due, results, strict=True):
            if not isinstance(result, Stack):
                findings.failed |= result.keys()
                _try_next_best(person, visit, result, findings)
            elif _is_admitted(result, visit, settings):
                stacks[visit.scan_names] = result
            else:
                why = f"it looks like {result.weighting} (the admit setting overrides this)"
                reasons = dict.fromkeys(visit.scan_names, f"not T1-weighted: {why}")
                _try_next_best(person, visit, reasons, findings)
        ready = [c for one in ready if (c := eligibility.candidate(one.person, one.side))]
    return ready, stacks


def _is_admitted(stack: Stack, visit: Visit, settings: CohortSettings) -> bool:
    """Judge a scan by the weighting that its pixels show, which its name may not have told."""
    asked_for = any(note.startswith(BY_SERIES) for note in visit.scans[0].notes)
    return asked_for or stack.weighting in (None, "T1", *settings.scans.admit)


def _try_next_best(
    person: Subject, visit: Visit, reasons: dict[str, str], findings: Findings
) -> None:
    findings.excluded |= reasons
    failed = visit.scans[0]
    for scan in (entry.scan for entry in person.entries):
        if (scan.visit_key, scan.fallback_rank) == (failed.visit_key, failed.fallback_rank + 1):
            findings.excluded.pop(scan.name, None)


def with_view(
    candidates: Sequence[Candidate], settings: CohortSettings, findings: Findings
) -> CohortSettings:
    """The settings with the view decided. It stops if the pixels don't say, or say otherwise."""
    from adpu.anatomy.networks import Networks
    from adpu.learn.hardware import segmenting_on
    from adpu.preprocess.loading import shown_view

    are_volumes = candidates[0].chosen.scans[0].kind != "picture"
    view = settings.preprocess.view_of(are_volumes)
    if not are_volumes:
        some = candidates[:: max(1, len(candidates) // _VISITS_LOOKED_AT)][:_VISITS_LOOKED_AT]
        with segmenting_on(settings.device) as device:
            networks = Networks(device)
            views = Counter(shown_view(c.chosen.scans, settings.scans, networks) for c in some)
        [(shown, votes)] = views.most_common(1)
        shown = shown if votes >= _VOTES_NEEDED * len(some) else None
        if view == "auto" and shown:
            findings.notes.append(f"The pictures look {shown}, and are read so.")
        elif view == "auto":
            findings.stop(
                "The pictures look like neither coronal nor axial slices of a brain. If they are, "
                "say which with --view coronal or --view axial."
            )
        elif shown and shown != view:
            findings.stop(
                f"The pictures look {shown}, but {view} ones are expected. To train on them, leave "
                "out --view and any axial settings. A run scores only its own view, and only "
                "coronal pictures can be measured."
            )
        view = (shown or "axial") if view == "auto" else view
    preprocess = settings.preprocess.model_copy(update={"view": view})
    return settings.model_copy(update={"preprocess": preprocess})


def with_slab(settings: PreprocessSettings, people: Sequence[Participant]) -> PreprocessSettings:
    """Record the slab that coronal pictures show, so that a model reads the same of a head."""
    slabs = [p.sample.stack.slab for p in people if p.sample.kind == "pictures"]
    if not any(slabs):
        return settings
    back, front = np.median(list(filter(None, slabs)), axis=0).clip(-42, -4).round(1).tolist()
    return settings.model_copy(update={"slab_mm": (back, front)})
