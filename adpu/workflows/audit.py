"""`adpu audit`: draw a sample for chart review, take the answers back, and estimate."""

from pathlib import Path

import pandas as pd

from adpu.cohort.identity.ids import Register
from adpu.cohort.labels.tables import read_table
from adpu.console import say, warn
from adpu.errors import UserError
from adpu.evaluate.audit_design import AuditDesign, draw_round, stratify
from adpu.evaluate.estimates import Audit
from adpu.present.terminal import audit_lines
from adpu.runs import verdicts
from adpu.runs.files import make_private_folder, write_csv
from adpu.runs.folder import RunFolder, require_private_part, settings_of

DEFAULT_SIZE = 60
SAMPLE = Path("review", "audit-sample.csv")
_SPELLINGS = {
    "diseased": ("diseased", "yes", "y", "1", "true"),
    "healthy": ("healthy", "no", "n", "0", "false"),
    "unsure": ("unsure", "unknown", "?"),
}
_NO_ANSWER = ("", "n/a", "na", "-")


def draw_sample(run: RunFolder, size: int | None = None) -> AuditDesign:
    """A sample can grow, but is never redrawn: trying until the answers please would bias them."""
    if design := verdicts.load_design(run.path):
        if size not in (None, design.rounds[0], len(design.order)):
            raise UserError(
                f"{run.path} already has an audit sample of {len(design.order)}, in "
                f"{run.path / SAMPLE}. It is drawn only once; leave out --size, or add to it "
                "with --more."
            )
        return design
    empty = stratify(run.participants)
    return _add_round(run, empty, min(DEFAULT_SIZE, empty.undiagnosed) if size is None else size)


def draw_more(run: RunFolder, size: int) -> AuditDesign:
    if not (design := verdicts.load_design(run.path)):
        raise UserError(f"{run.path} has no audit sample yet. Run `adpu audit` without --more.")
    return _add_round(run, design, size)


def _add_round(run: RunFolder, design: AuditDesign, size: int) -> AuditDesign:
    """Each round has a form of its own, since an earlier one may have been filled in."""
    design = draw_round(design, size, settings_of(run).seed)
    blank = {"participant": design.order[-size:], "verdict": "", "reviewer": "", "note": ""}
    make_private_folder((run.path / SAMPLE).parent)
    write_csv(_form(run, len(design.rounds)), pd.DataFrame(blank))
    verdicts.save_design(run.path, design)
    return design


def _form(run: RunFolder, number: int) -> Path:
    return run.path / (SAMPLE if number == 1 else SAMPLE.with_stem(f"{SAMPLE.stem}-{number}"))


def audit(run: RunFolder, size: int | None = None, answers: Path | None = None) -> Audit:
    require_private_part(run)
    if answers and not verdicts.load_design(run.path):
        raise UserError(f"{run.path} has no audit sample yet. Run `adpu audit` without --answers.")
    design = draw_sample(run, size)
    if answers:
        stored = verdicts.record_verdicts(run.path, _read_answers(answers, design))
        say(f"Read {len(stored)} answers from {answers}.")
        if unblinded := sum(not verdict.blinded for verdict in stored):
            warn(f"{unblinded} of them don't count, because the reviewer had seen the score.")
    results = verdicts.audit_results(run.path)
    assert results
    for line in audit_lines(results):
        say(line)
    if results.decided + results.unsure < results.sampled:
        say(
            f"Have someone who has not seen the scores fill in {run.path / SAMPLE} with diseased, "
            "healthy or unsure, and give it back with --answers; or use the Audit page of "
            "`adpu review`."
        )
    return results


def _read_answers(path: Path, design: AuditDesign) -> list[verdicts.Verdict]:
    table = read_table(path, expected=("participant", "verdict"))
    columns = {
        name: table.find(name) for name in ("participant", "verdict", "reviewer", "note", "blinded")
    }
    if columns["participant"] is None or columns["verdict"] is None:
        raise UserError(f"{path} needs the columns 'participant' and 'verdict', as in {SAMPLE}.")
    register = Register(design.order)
    sampled = {register.key(name): name for name in design.order}
    found: dict[tuple[str, str], verdicts.Verdict] = {}
    for row in table.rows:
        cells = {name: "" if at is None else row.cells[at] for name, at in columns.items()}
        word, where = cells["verdict"].casefold(), f"{path}, line {row.line}"
        if word in _NO_ANSWER:
            continue
        verdict = next((name for name, words in _SPELLINGS.items() if word in words), None)
        if verdict is None:
            raise UserError(f"{where}: write the verdict as diseased, healthy or unsure.")
        participant = sampled.get(register.key(cells["participant"]))
        if participant is None:
            raise UserError(f"{where}: this person is not in the audit sample. Remove the row.")
        reviewer = cells["reviewer"] or "chart review"
        blinded = cells["blinded"].casefold() in ("", *_SPELLINGS["diseased"][1:])
        answer = verdicts.Verdict(participant, verdict, reviewer, blinded, cells["note"])
        if found.setdefault((participant, reviewer), answer).verdict != verdict:
            raise UserError(f"{where} contradicts an earlier row for that person. Keep one.")
    return list(found.values())
