"""The Agreement page: kappa for each pair of reviewers, and their disagreements to settle."""

from collections.abc import Iterator
from itertools import combinations

import streamlit as st
from adpu_review import display
from adpu_review.case import Case, show_case, verdict_table
from adpu_review.session import ReviewSession

from adpu.evaluate.agreement import kappa
from adpu.present.format import interval, unsure_note
from adpu.present.tables import TextTable
from adpu.runs import verdicts
from adpu.runs.verdicts import MTA_GRADES, VERDICT_TITLES, VERDICTS, Verdict

_RATINGS = {"verdict": VERDICTS, "mta_right": MTA_GRADES, "mta_left": MTA_GRADES}
_HEADER = ("Kappa (95% interval)", "Reviewers", "People", "Verdict", "MTA right", "MTA left")
_KAPPA = (
    "0 is the agreement of guessing, and 1 is perfect; MTA grades are weighted linearly. Report "
    "the independent row: the other includes verdicts given after seeing the score or each other's."
)
_SETTLING = "A changed verdict counts in the audit if its reviewer has yet to see the score."


def show(session: ReviewSession) -> None:
    if not session.may_see_people() or session.offer_to_unblind("Others' verdicts are withheld"):
        return
    given = session.blinding.consult(session.run)
    if unsure := verdicts.unsure_in_audit(session.run.path):
        display.text(unsure_note(unsure), "warning")
    independent = [one for one in given if one.blinded and not one.consulted]
    rows = [*_kappas("Blinded and independent", independent), *_kappas("All, as they stand", given)]
    if not rows:
        return display.text("Nobody has a verdict from two reviewers yet.", "info")
    display.table("Agreement", TextTable(_HEADER, rows, _KAPPA))
    said: dict[str, dict[str, str]] = {}
    for one in verdicts.latest_verdicts(given):
        said.setdefault(one.participant, {})[one.reviewer] = VERDICT_TITLES[one.verdict]
    if not (order := sorted(name for name, words in said.items() if len({*words.values()}) > 1)):
        return display.text("The reviewers' latest verdicts all agree.", "info")
    participant = place if (place := session.place("agreement")) in order else order[0]
    listing, case = st.columns((1, 3))
    with listing:
        rows = [[name, ", ".join(map(": ".join, said[name].items()))] for name in order]
        display.table("Disagreements", TextTable((f"{len(order)} to settle", ""), rows, _SETTLING))
    with case:
        show_case(Case(session, participant, blinded=True), "agreement", order)
        verdict_table([one for one in given if one.participant == participant])


def _kappas(title: str, given: list[Verdict]) -> Iterator[list[object]]:
    said: dict[str, dict[str, Verdict]] = {}
    for one in verdicts.latest_verdicts(given):
        said.setdefault(verdicts.reviewer_key(one.reviewer), {})[one.participant] = one
    for first, second in combinations(said.values(), 2):
        if both := [(first[name], second[name]) for name in first if name in second]:
            names = " and ".join(one.reviewer for one in both[0])
            yield [title, names, len(both), *(_kappa(both, rating) for rating in _RATINGS)]


def _kappa(both: list[tuple[Verdict, Verdict]], rating: str) -> str:
    pairs = [(getattr(first, rating), getattr(second, rating)) for first, second in both]
    rated = [pair for pair in pairs if None not in pair]
    found = kappa(rated, _RATINGS[rating], ordered=rating != "verdict")
    return interval(found, ".2f") + (f", n={found.n}" if found and found.n < len(both) else "")
