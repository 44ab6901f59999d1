"""The Cases page: the worklist, and one case with its map.

The list is sorted and cut into pages here, not in the browser, so that the rows that reach a
reviewer are exactly those recorded as seen.
"""

import shlex
from typing import Any

import pandas as pd
import streamlit as st
from adpu_review import display
from adpu_review.case import Case, show_case, verdict_table
from adpu_review.session import ReviewSession
from adpu_review.stages import choose_map

from adpu.present.maps import MAP_MEANING
from adpu.present.person import flag_in_words
from adpu.runs import verdicts
from adpu.score.people import People, in_age_range

ROWS_PER_PAGE = 10
_GROUPS = {
    "Undiagnosed": "review_rank > 0",
    "Undiagnosed, flagged": "review_rank > 0 and flagged",
    "Diagnosed": "diagnosed",
    "Diagnosed, not flagged": "diagnosed and not flagged",
    "Everyone": "diagnosed or not diagnosed",
}
_ORDERS = {
    "Highest score": ("score", False),
    "Lowest score": ("score", True),
    "ID": ("participant", True),
}
_ANY, _NONE_YET, _NOT_BY_ME = "Any", "None yet", "Not yet by me"
_UNBLINDING = (
    "The worklist shows scores. Once you have been shown a person's score or map, your verdicts on "
    "them are unblinded for good, and don't count in the audit. If you will take part in one, draw "
    "its sample first: its people are left off this list until you have answered for them."
)


def show(session: ReviewSession) -> None:
    if not session.may_see_people():
        return
    accepted = session.key("accepted")
    if not (accepted in st.session_state or verdicts.seen_by(session.run.path, session.reviewer)):
        display.text(_UNBLINDING, "info")
        st.button("Show the worklist", on_click=st.session_state.update, args=({accepted: True},))
        return
    listing, case = st.columns((1, 3))
    with listing:
        with st.container(horizontal=True, wrap=False, gap="xsmall"):
            sought = st.text_input(
                "Find an ID", max_chars=200, placeholder="Find an ID", label_visibility="collapsed"
            )
            with st.popover("Options"):
                people, with_stages = _filtered(session, sought.strip())
                choice = choose_map(session)
        with st.container(gap="xxsmall"):
            person = _worklist(session, people)
        session.offer_to_unblind("Sampled people are left off")
        _export(session)
    if person is None:
        return
    status = "confirmed healthy" if person.confirmed_healthy else "undiagnosed"
    facts = ["diagnosed" if person.diagnosed else status, flag_in_words(person, session.summary)]
    facts += [f"stage {person.stage}"] if person.stage and with_stages else []
    with case:
        opened = Case(session, person.participant, blinded=False)
        show_case(opened, "cases", people.participant.tolist(), facts, choice)
        if not person.held_out:
            display.text("The model may have trained on this person, and remember them.", "warning")
        verdict_table(session.blinding.consult(session.run, [person.participant]))
        display.text(MAP_MEANING, "note")


def _filtered(session: ReviewSession, sought: str) -> tuple[pd.DataFrame, bool]:
    """Give the list, and whether stages were asked for. An ID is sought among everyone."""
    everyone, stages = session.blinding.people(session.run), list(session.summary.stages)
    people = everyone.query(_GROUPS[st.selectbox("Show", _GROUPS, key="show", bind="query-params")])
    words = [_ANY, _NONE_YET, _NOT_BY_ME, *verdicts.VERDICT_TITLES.values()]
    word = st.selectbox("Verdict", words, key="verdict", bind="query-params")
    if word == _NOT_BY_ME:
        own = verdicts.latest_verdicts(session.blinding.own(session.run))
        people = people[~people.participant.isin([one.participant for one in own])]
    elif word != _ANY:
        people = people[people.verdict == ("" if word == _NONE_YET else word)]
    by, ascending = _ORDERS[st.selectbox("Sort by", _ORDERS, key="sort", bind="query-params")]
    with_stages = bool(stages) and st.toggle("Show stages", key="stages", bind="query-params")
    if with_stages and (stage := st.selectbox("Stage", stages, None, placeholder=_ANY)):
        people = people[people.stage == stage]
    if sought:
        people = everyone[everyone.participant.str.contains(sought, case=False, regex=False)]
    people = people.sort_values(by, ascending=ascending, kind="stable")
    if by == "score":  # a score says little of those outside the age range
        people = people.iloc[(~in_age_range(people)).argsort(kind="stable")]
    return people, with_stages


def _worklist(session: ReviewSession, people: People) -> pd.Series | None:
    """Show the page of the list that holds the open case, and give that person."""
    if not (order := people.participant.tolist()):
        display.text("No ID that you may see fits the search and the options.", "info")
        return None
    place = order.index(session.place("cases")) if session.place("cases") in order else 0
    start = place - place % ROWS_PER_PAGE
    shown = people.iloc[start : start + ROWS_PER_PAGE]
    session.blinding.reveal(shown.participant.tolist())

    def button(label: str, target: int, **options: Any) -> None:
        name = order[target] if 0 <= target < len(order) else None
        st.button(label, disabled=not name, on_click=session.go_to, args=("cases", name), **options)

    for number, person in enumerate(shown.itertuples(), start):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall"):
            kind = "primary" if number == place else "secondary"
            button("View", number, key=session.key("open", order[number]), type=kind, size="small")
            score = f"{person.score:.2f}{' ▲' if person.flagged else ''}"
            display.row((person.participant, score, person.verdict), strong=number == place)
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall"):
        button("‹", start - ROWS_PER_PAGE, size="small", help="The page before")
        button("›", start + ROWS_PER_PAGE, size="small", help="The next page")
        display.text(f"{start + 1:,}–{start + len(shown):,} of {len(order):,}. ▲ flagged", "note")
    return people.iloc[place]


def _export(session: ReviewSession) -> None:
    if not st.button("Export the verdicts"):
        return
    path, blinding = verdicts.export_verdicts(session.run), session.blinding
    options = f"`--labels {shlex.quote(str(path))} --verdicts-as-diagnosed`"
    display.text(f"Written. To train on them, add {options} beside your own labels.", "info")
    if len(blinding.people(session.run)) < len(session.run.participants):
        display.text("Your download leaves out the people for whom you have yet to answer.", "note")
    given = set(verdicts.agreed_verdicts(verdicts.read_verdicts(session.run.path)))
    if unseen := given - blinding.seen() - blinding.hidden():
        display.text(
            f"The download holds labels and stages, so it unblinds you to {len(unseen):,} people. "
            "Your verdicts so far stand, but later ones on them won't count in the audit.",
            "warning",
        )
    label = "Download and unblind" if unseen else "Download"
    st.download_button(
        label, lambda: blinding.export(session.run, given), path.name, "text/csv", on_click="ignore"
    )
