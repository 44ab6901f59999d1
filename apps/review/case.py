"""One person's scan with the form for a verdict on them, which browser/case.js draws as one.

The browser gets a ticket that stands for the run, the reviewer and the person. Whatever it fetches
or saves goes by that ticket, so neither a scan nor a verdict can end up under another's ID.
"""

import hmac
import secrets
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

import pandas as pd
import streamlit as st
from adpu_review import display
from adpu_review.session import ReviewSession

from adpu.errors import UserError
from adpu.present.maps import MapChoice
from adpu.present.person import age_and_sex
from adpu.present.tables import TextTable
from adpu.runs.verdicts import VERDICT_TITLES, Verdict, latest_verdicts

_SECRET = secrets.token_bytes()
_LOADER = """export default async (component) =>
    (await import(new URL("browser/case.js", location))).show(component);"""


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

    @property
    def person(self) -> pd.Series:
        people = self.session.run.participants
        return people[people.participant == self.participant].iloc[0]

    @property
    def index_session(self) -> str:
        return self.visits().query("shown").session.iloc[0]

    def visits(self) -> pd.DataFrame:
        visits = self.session.store.visits(self.session.run)
        return visits[visits.participant == self.participant]

    def scans(self) -> dict[str, tuple[str, str, str | None]]:
        """List the title, person and session of each scan on offer, the case's own under ""."""
        found: dict[str, tuple[str, str, str | None]] = {"": ("", self.participant, None)}
        visits = self.visits()
        for number, (_, visit) in enumerate(visits.iterrows(), start=1):
            title = f"Visit {number} of {len(visits)}"
            if visit.shown:
                found[""] = (title * (len(visits) > 1), self.participant, None)
                continue
            if pd.notna(years := (visit.days - visits.days[visits.shown].mean()) / 365.25):
                title += f", {abs(years):.1f} years {'earlier' if years < 0 else 'later'}"
            found[f"visit-{number}"] = (title, self.participant, visit.session)
        if (peer := self.session.blinding.typical(self.session.run, self.person)) is not None:
            title = f"Someone typical: {age_and_sex(peer)}"
            found["typical"] = (title, peer.participant, None)
        return found

    def require_unblinded(self) -> None:
        if self.blinded or self.participant not in self.session.blinding.seen():
            raise UserError("That is not shown for a blinded case.")


def show_case(
    case: Case,
    page: str,
    order: list[str],
    facts: Sequence[str] = (),
    choice: MapChoice | None = None,
    due: Collection[str] | None = None,
) -> None:
    """Show a case of the list `order`. Saving opens the next person, or the next who is `due`."""
    session, run, place = case.session, case.session.run, order.index(case.participant)
    moves = {"previous": [None, *order][place], "next": [*order, None][place + 1]}
    moves["saved"] = moves["next"] or case.participant
    if due is not None:
        moves["saved"] = next(
            (one for one in order[place + 1 :] + order[:place] if one in due), None
        )
    own = [one for one in session.blinding.own(run) if one.participant == case.participant]
    ahead = dict.fromkeys(one for one in (moves["saved"], moves["next"]) if one != case.participant)
    data = {
        "ticket": case.ticket(),
        "participant": case.participant,
        "reviewer": session.reviewer,
        "sitting": session.key(page),  # what was said in another must not stay on screen
        "answered": st.session_state.get("answered"),
        "facts": " · ".join(filter(None, (age_and_sex(case.person), *facts))),
        "own": next(map(asdict, latest_verdicts(own)), None),
        "moves": moves,
        "ahead": [Case(session, name, case.blinded).ticket() for name in ahead if name],
        "scans": {name: title for name, (title, *_) in case.scans().items()},
        "measures": not case.blinded and not case.visits().empty,
        "map": choice and asdict(choice),
    }

    def move() -> None:
        asked = st.session_state.case.moved
        session.go_to(page, asked["to"])
        st.session_state.answered = asked["id"]

    component = st.components.v2.component("case", js=_LOADER, isolate_styles=False)
    component(key="case", data=data, on_moved_change=move)


def verdict_table(given: list[Verdict]) -> None:
    header = ("Verdict", "By", "When (UTC)", "Blinded", "MTA R / L", "Note")
    rows = [
        (
            VERDICT_TITLES.get(one.verdict, one.verdict) + ", other disease" * one.other_disease,
            one.reviewer,
            one.recorded[:19].replace("T", " "),
            "yes" if one.blinded else "no",
            " / ".join("–" if mta is None else str(mta) for mta in (one.mta_right, one.mta_left)),
            one.note,
        )
        for one in reversed(given)
    ]
    display.table("Verdicts", TextTable(header, rows))
