"""`adpu audit`: draw a sample for chart review, take the answers back, and estimate."""

from pathlib import Path

import pandas as pd

from adpu.cohort.identity.ids import Register
from adpu.console import announce, say, warn
from adpu.errors import UserError
from adpu.evaluate.audit import charts_needed, expected_margin
from adpu.evaluate.audit_design import AuditDesign, draw_round, stratify
from adpu.evaluate.estimates import Audit
from adpu.present.format import probability_note, unsure_note
from adpu.present.tables import TextTable
from adpu.present.terminal import audit_lines, table_lines
from adpu.records.tables import read_table
from adpu.runs import verdicts
from adpu.runs.files import make_private_folder, write_csv
from adpu.runs.folder import RunFolder, require_private_part, settings_of, summary_of
from adpu.score.people import People, in_age_range

DEFAULT_SIZE = 60
SAMPLE = Path("review", "audit-sample.csv")
_USUAL_MARGINS = (0.1, 0.05, 0.02)
_ASSUMED_SHARES = (0.02, 0.1, 0.3, 0.5)
_YES = ("yes", "y", "1", "true")
_SPELLINGS = {
    "diseased": ("diseased", "ad", "alzheimer's", "alzheimers", *_YES),
    "mci": ("mci", "mild cognitive impairment"),
    "other_dementia": ("other dementia", "other_dementia", "another dementia"),
    "healthy": ("healthy", "no", "n", "0", "false"),
    "unsure": ("unsure", "unknown", "?"),
}
_CHOICES = "diseased, MCI, other dementia, healthy or unsure"
_NO_ANSWER = ("", "n/a", "na", "-")


def draw_sample(run: RunFolder, size: int | None = None) -> AuditDesign:
    """Draw the sample, or return it: redrawing until the answers please would bias them."""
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


def _add_round(run: RunFolder, design: AuditDesign, size: int) -> AuditDesign:
    """Draw a round, with a form of its own, since an earlier one may have been filled in."""
    design = draw_round(design, size, settings_of(run).seed)
    blank = {"participant": design.order[-size:], "verdict": "", "reviewer": "", "note": ""}
    make_private_folder((run.path / SAMPLE).parent)
    write_csv(_form(run, len(design.rounds)), pd.DataFrame(blank))
    verdicts.save_design(run.path, design)
    return design


def _form(run: RunFolder, number: int) -> Path:
    return run.path / (SAMPLE if number == 1 else SAMPLE.with_stem(f"{SAMPLE.stem}-{number}"))


def audit(
    run: RunFolder, size: int | None = None, answers: Path | None = None, more: int | None = None
) -> Audit:
    from adpu.runs.revisions import take_in_audit  # it needs torch, which the app starts without

    require_private_part(run)
    if (answers or more is not None) and not verdicts.load_design(run.path):
        option = "--answers" if answers else "--more"
        raise UserError(f"{run.path} has no audit sample yet. Run `adpu audit` without {option}.")
    design = draw_sample(run, size)
    if answers:
        given = _read_answers(answers, design, run.participants)
        stored = verdicts.record_verdicts(run.path, given)
        say(f"Read {len(stored)} answers from {answers}.")
        if unblinded := sum(not verdict.blinded for verdict in stored):
            warn(f"{unblinded} of them don't count, because the reviewer had seen the score.")
    if more is not None:
        design = _add_round(run, design, more)
    run = take_in_audit(run)
    results = summary_of(run).audit
    assert results
    announce(audit_lines(results))
    if unsure := verdicts.unsure_in_audit(run.path):
        say(unsure_note(unsure))
    if results.estimates:
        say(f"\n{probability_note(summary_of(run))}\n`adpu report` puts all this in the report.")
    if not results.decided:
        plan(run)
    if results.decided + results.unsure < results.sampled:
        say(
            f"Have someone who has not seen the scores fill in {_form(run, len(design.rounds))} "
            f"with {_CHOICES}, and give it back with --answers; or use the Audit "
            "page of `adpu review`."
        )
    return results


def plan(run: RunFolder, margin: float | None = None) -> None:
    """Say how many charts a precision needs. It draws nothing."""
    if margin is not None and not 0 < margin < 0.5:
        raise UserError("Give --margin as a share below 0.5, such as 0.05 for ±5 points.")
    design = verdicts.load_design(run.path) or stratify(run.participants)
    if not design.undiagnosed:
        raise UserError("Nobody of the diagnosed's ages is undiagnosed, so there is no audit.")
    margins = _USUAL_MARGINS if margin is None else (margin,)
    drawn = len(design.order)
    header = ["If this share of the undiagnosed is diseased"]
    header += [f"{drawn} charts give"] * bool(drawn) + [f"±{100 * one:g} points" for one in margins]
    rows = [
        [f"{share:.0%}"]
        + ([f"±{100 * expected_margin(design, 0, share):.1f}"] if drawn else [])
        + [f"{drawn + charts_needed(design, one, share):,} charts" for one in margins]
        for share in _ASSUMED_SHARES
    ]
    announce(table_lines(TextTable(header, rows)))
    option = "Add to the sample with --more" if drawn else "Draw the sample with --size"
    whom = f"of the {design.undiagnosed:,} who can be drawn"
    say(f"These are the charts needed in all, {whom}, for that 95% margin. {option} N.\n")


def _read_answers(path: Path, design: AuditDesign, people: People) -> list[verdicts.Verdict]:
    table = read_table(path, expected=("participant", "verdict"))
    columns = {
        name: table.find(name) for name in ("participant", "verdict", "reviewer", "note", "blinded")
    }
    if columns["participant"] is None or columns["verdict"] is None:
        raise UserError(f"{path} needs the columns 'participant' and 'verdict', as in {SAMPLE}.")
    register = Register(people.participant)
    sampled = {register.key(name): name for name in design.order}
    other_ages = set(map(register.key, people.participant[~in_age_range(people)])) - set(sampled)
    found: dict[tuple[str, str], verdicts.Verdict] = {}
    for row in table.rows:
        cells = {name: "" if at is None else row.cells[at] for name, at in columns.items()}
        word, where = cells["verdict"].casefold(), f"{path}, line {row.line}"
        if (key := register.key(cells["participant"])) in other_ages:
            say(f"{where} is not counted: this person is not of the diagnosed's ages.")
        if word in _NO_ANSWER or key in other_ages:
            continue
        verdict = next((name for name, words in _SPELLINGS.items() if word in words), None)
        if verdict is None:
            raise UserError(f"{where}: write the verdict as {_CHOICES}.")
        participant = sampled.get(key)
        if participant is None:
            raise UserError(f"{where}: this person is not in the audit sample. Remove the row.")
        reviewer = cells["reviewer"] or "chart review"
        blinded = cells["blinded"].casefold() in ("", *_YES)
        answer = verdicts.Verdict(participant, verdict, reviewer, blinded, cells["note"])
        if found.setdefault((participant, reviewer), answer).verdict != verdict:
            raise UserError(f"{where} contradicts an earlier row for that person. Keep one.")
    return list(found.values())
