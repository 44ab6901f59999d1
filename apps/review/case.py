"""One person's scan with the form for a verdict on them, which browser/case.js draws as one.

The browser gets a ticket that stands for the run, the reviewer and the person. Whatever it fetches
or saves goes by that ticket, so neither a scan nor a verdict can end up under another's ID.
"""

import hmac
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import pandas as pd
import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.present.maps import MapChoice
from adpu.runs.verdicts import Verdict, latest_verdicts

_SECRET = secrets.token_bytes()
_LOADER = """export default async function (component) {
    (await import(new URL("browser/case.js", location))).show(component);
}"""


@dataclass(frozen=True)
class Case:
    session: ReviewSession
    participant: str
    blinded: bool  # nothing that gives the score away is shown

    def ticket(self) -> str:
        identity = self.session.key(self.participant, str(self.blinded))
        ticket = hmac.new(_SECRET, identity.encode(), "sha256").hexdigest()
        self.session.store.cases[ticket] = self
        return ticket


def show_case(
    case: Case,
    page: str,
    moves: Mapping[str, str | None],
    facts: str = "",
    choice: MapChoice | None = None,
) -> None:
    """`moves` has who is "previous", who is "next", and who is opened once this one is "saved"."""
    session, run = case.session, case.session.run
    person = run.participants.set_index("participant").loc[case.participant]
    own = [one for one in session.blinding.own(run) if one.participant == case.participant]
    age = f"age {person.age:.0f}" if pd.notna(person.get("age")) else ""
    ahead = {moves["next"], moves["saved"]} - {case.participant}
    data = {
        "ticket": case.ticket(),
        "participant": case.participant,
        "reviewer": session.reviewer,
        "facts": " · ".join(filter(None, (age, person.get("sex"), facts))),
        "own": next(map(asdict, latest_verdicts(own)), None),
        "moves": dict(moves),
        "ahead": [Case(session, name, case.blinded).ticket() for name in ahead if name],
        "map": choice and asdict(choice),
    }
    st.components.v2.component("case", js=_LOADER, isolate_styles=False)(
        key="case",
        data=data,
        on_moved_change=lambda: session.go_to(page, st.session_state.case.moved["to"]),
    )


def neighbours(order: list[str], participant: str) -> dict[str, str | None]:
    place = order.index(participant)
    return {"previous": [None, *order][place], "next": [*order, None][place + 1]}


def verdict_table(given: list[Verdict]) -> None:
    header = ("Verdict", "By", "When (UTC)", "Blinded", "MTA R / L", "Other disease", "Note")
    rows = [
        (
            one.verdict,
            one.reviewer,
            one.recorded[:16].replace("T", " "),
            "yes" if one.blinded else "no",
            " / ".join("–" if mta is None else str(mta) for mta in (one.mta_right, one.mta_left)),
            "yes" if one.other_disease else "no",
            one.note,
        )
        for one in reversed(given)
    ]
    if rows:
        display.table("Verdicts", header, rows)
