"""The Agreement page: kappa for each pair of reviewers, and their disagreements to settle."""

from collections.abc import Iterator
from itertools import combinations

import streamlit as st
from adpu_review import display
from adpu_review.case import Case, neighbours, show_case, verdict_table
from adpu_review.session import ReviewSession

from adpu.evaluate.agreement import kappa
from adpu.present.format import interval, unsure_note
from adpu.runs.verdicts import (
    MTA_GRADES,
    VERDICTS,
    Verdict,
    latest_verdicts,
    reviewer_key,
    unsure_in_audit,
)

_RATINGS = {"verdict": VERDICTS, "mta_right": MTA_GRADES, "mta_left": MTA_GRADES}


def show(session: ReviewSession) -> None:
    if not session.may_see_people():
        return
    if session.offer_to_unblind("Other reviewers' verdicts are withheld"):
        return
    given = session.blinding.consult(session.run)
    if unsure := unsure_in_audit(session.run.path):
        display.text(unsure_note(unsure), "warning")
    independent = [one for one in given if one.blinded and not one.consulted]
    rows = [*_kappas("Blinded and independent", independent), *_kappas("All, as they stand", given)]
    if not rows:
        display.text("Nobody has a verdict from two reviewers yet.", "info")
        return
    header = ("Kappa (95% interval)", "Reviewers", "People", "Verdict", "MTA right", "MTA left")
    display.table("Agreement", header, rows)
    display.text(
        "0 is the agreement of guessing, and 1 is perfect; MTA grades are weighted linearly. "
        "Report the independent row: the other includes verdicts given after seeing the score or "
        "each other's.",
        "note",
    )
    _disagreements(session, given)


def _kappas(title: str, given: list[Verdict]) -> Iterator[list[object]]:
    said: dict[str, dict[str, Verdict]] = {}
    for one in latest_verdicts(given):
        said.setdefault(reviewer_key(one.reviewer), {})[one.participant] = one
    for first, second in combinations(said.values(), 2):
        if both := [(first[name], second[name]) for name in first if name in second]:
            names = " and ".join(one.reviewer for one in both[0])
            yield [title, names, len(both), *(_kappa(both, rating) for rating in _RATINGS)]


def _kappa(both: list[tuple[Verdict, Verdict]], rating: str) -> str:
    pairs = [(getattr(first, rating), getattr(second, rating)) for first, second in both]
    rated = [pair for pair in pairs if None not in pair]
    found = kappa(rated, _RATINGS[rating], ordered=rating != "verdict")
    return interval(found, ".2f") + (f", n={found.n}" if found and found.n < len(both) else "")


def _disagreements(session: ReviewSession, given: list[Verdict]) -> None:
    said: dict[str, list[Verdict]] = {}
    for one in sorted(latest_verdicts(given), key=lambda one: one.participant):
        said.setdefault(one.participant, []).append(one)
    order = [name for name, words in said.items() if len({one.verdict for one in words}) > 1]
    if not order:
        display.text("The reviewers' latest verdicts all agree.", "info")
        return
    participant = place if (place := session.place("agreement")) in order else order[0]
    listing, case = st.columns((1, 3))
    with listing:
        rows = [
            (name, ", ".join(f"{one.reviewer}: {one.verdict}" for one in said[name]))
            for name in order
        ]
        display.table("Disagreements", (f"{len(order)} to settle", ""), rows)
        display.text(
            "Look at each together. Whoever changes their mind saves a new verdict, which counts "
            "in the audit if they have yet to see the score.",
            "note",
        )
    moves = neighbours(order, participant)
    moves["saved"] = moves["next"] or participant
    with case:
        show_case(Case(session, participant, blinded=True), "agreement", moves)
        verdict_table([one for one in given if one.participant == participant])
