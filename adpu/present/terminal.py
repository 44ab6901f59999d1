"""What the terminal shows before and after a run."""

from collections.abc import Sequence

import numpy as np

from adpu.cohort.participants import Participant
from adpu.evaluate.estimates import Audit
from adpu.evaluate.summary import Evaluation, Summary
from adpu.present import format


def cohort_lines(
    participants: Sequence[Participant], scans_found: int, folds: np.ndarray, hardware: str
) -> list[str]:
    people = {person.id: person for person in participants}.values()
    diagnosed = sum(person.is_diagnosed for person in people)
    used = sum(len(person.sample.scans) for person in participants)
    return [
        f"Cohort: {len(people)} people, {diagnosed} diagnosed and {len(people) - diagnosed} "
        f"undiagnosed, from {used} of {scans_found} scans found.",
        f"Testing {(folds > 0).sum()} of them in {folds.max()} fold(s), on {hardware}.",
    ]


def result_lines(summary: Evaluation) -> list[str]:
    lines = ["", "Results"]
    if isinstance(summary, Summary):
        lines[1] += " on a SYNTHETIC cohort" * summary.synthetic
        lines += [f"  {title:<44}{text}" for title, text in format.prevalence_rows(summary.prior)]
        lines.append(f"    {format.prevalence_note(summary.prior)}")
    lines += _lines(format.auc_rows(summary) + format.share_rows(summary))
    if summary.stages:
        rival = summary.rivals.get("unlabelled_as_healthy")
        header = f"  {'Flagged, by stage':<44}{'adpu':<28}"
        lines += ["", header + ("unlabelled means healthy" if rival else "")]
        for name, stage in summary.stages.items():
            title, ours = format.stage_title(name, stage), f"{format.interval(stage)}, n={stage.n}"
            lines.append(
                f"  {title:<44}{ours:<28}{f'{rival.stages[name].rate:.0%}' if rival else ''}"
            )
    return [*(line.rstrip() for line in lines), "", summary.score_meaning]


def audit_lines(audit: Audit) -> list[str]:
    return [f"Audit: {format.audit_note(audit)}", *_lines(format.audit_rows(audit))]


def _lines(rows: Sequence[format.Row]) -> list[str]:
    return [f"  {title:<44}{text}, n={n}" for title, text, n in rows]
