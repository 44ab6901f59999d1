"""The Compare page: the open runs side by side, and paired tests on the people that they share."""

from functools import cache
from itertools import combinations

from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.evaluate.rivals import RunComparison, compare_runs
from adpu.evaluate.summary import Summary
from adpu.present.findings import limits
from adpu.present.format import BASES, BLANK, alike, interval, operating_note
from adpu.present.tables import TextTable, key_figures
from adpu.runs.folder import RunFolder, has_models, settings_of, summary_of


def show(session: ReviewSession) -> None:
    runs = session.store.runs
    if len(runs) == 1:
        display.text("To compare runs, name them all: `adpu review RUN1 RUN2`", "info")
        return
    columns = [_figures(summary_of(run)) for run in runs.values()]
    titles = dict.fromkeys(title for column in columns for title in column)
    rows = [[title, *(column.get(title, BLANK) for column in columns)] for title in titles]
    display.table("Runs", TextTable(["With 95% intervals", *runs], rows))
    for names in combinations(runs, 2):
        display.text(" against ".join(names), "title")
        with display.messages():
            _pair({name: runs[name] for name in names})


def _figures(summary: Summary) -> dict[str, object]:
    return {
        "Cohort": "synthetic" if summary.synthetic else "real",
        "People": f"{summary.cohort.participants:,} ({summary.cohort.diagnosed:,} diagnosed)",
        "Split": summary.split,
        "Operating point": operating_note(summary),
        "Warnings on its Overview": len(limits(summary)),
        **key_figures(summary),
    }


def _pair(runs: dict[str, RunFolder]) -> None:
    first, second = map(summary_of, runs.values())
    if all(map(has_models, runs.values())):
        settings, other = map(settings_of, runs.values())
        differing = sorted(settings.differences(other))
        if operating_note(first) != operating_note(second):  # `adpu flag` changes no setting
            differing.append("the operating point")
        display.text(f"Settings that differ: {', '.join(differing) or 'none'}.", "note")
    if first.exported or second.exported:
        display.text("No paired test: one is an export, which holds nobody's score.", "info")
    elif first.synthetic != second.synthetic:
        display.text("No paired test: only one cohort is synthetic, so they share nobody.", "info")
    elif not (result := _compared(*runs.values())):
        display.text("No paired test: they share too few tested people.", "info")
    else:
        cautions = [
            f"{name} was tested on people that it may have trained on, which flatters it."
            for name, run in runs.items()
            if not run.participants.dropna(subset="fold").held_out.all()
        ]
        if first.fingerprints["scans"] != second.fingerprints["scans"]:
            cautions.append("The runs' scans differ. The test takes one ID for one person.")
        display.bullets(cautions, "warning")
        display.table("Paired test", _paired_table(result, *runs))


def _paired_table(result: RunComparison, first: str, second: str) -> TextTable:
    aucs, lead = (result.aucs.network, result.aucs.rival), result.aucs.advantage
    row = (f"{aucs[0].n:,}", *(interval(one, ".3f") for one in aucs), interval(lead, "+.3f"))
    leader = first if lead.low > 0 else second if lead.high < 0 else ""
    finding = f"{leader} ranks these people better" if leader else "Neither is shown to be better"
    note = (
        f"AUC, {BASES[result.basis]}{alike(result.matched_on)}. {finding}. The interval allows for "
        "which people were sampled, not for the luck of training, nor for trying many runs."
    )
    return TextTable(("People compared", first, second, "Difference"), [row], note)


@cache
def _compared(first: RunFolder, second: RunFolder) -> RunComparison | None:
    return compare_runs(first.participants, second.participants)
