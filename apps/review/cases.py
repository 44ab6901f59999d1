"""The Cases page: the worklist, and one case with its map.

The list is sorted and cut into pages here, not in the browser, so that the rows that reach a
reviewer are exactly those recorded as seen.
"""

import math
import shlex
from typing import Any

import pandas as pd
import streamlit as st
from adpu_review import display, viewer
from adpu_review.session import ReviewSession

from adpu.present.maps import MAP_LIMITS, MAP_MEANING
from adpu.runs import verdicts

ROWS_PER_PAGE = 10
_GROUPS = {
    "Undiagnosed": lambda people: people.review_rank.notna(),
    "Undiagnosed, flagged": lambda people: people.review_rank.notna() & people.flagged,
    "Diagnosed": lambda people: people.diagnosed,
    "Diagnosed, not flagged": lambda people: people.diagnosed & ~people.flagged,
    "Everyone": lambda people: people.participant.notna(),
}
_ORDERS = {
    "Highest score": (["score"], False),
    "Lowest score": (["score"], True),
    "ID": (["participant"], True),
    "Stage": (["stage_rank", "score"], False),
}
_ANY = "Any"


def show(session: ReviewSession) -> None:
    if not session.may_see_people() or not _accepts_unblinding(session):
        return
    given = verdicts.read_verdicts(session.run.path)
    people = session.run.participants
    agreed = verdicts.agreed_verdicts(given)
    people = people.assign(verdict=[agreed.get(name, "") for name in people.participant.tolist()])
    listing, case = st.columns((5, 6), gap="large")
    with listing:
        _worklist(session, _filtered(session, people))
        _export(session, bool(given))
    if (participant := st.session_state.get(session.key("case"))) is None:
        return
    with case:
        _describe(people[people.participant == participant].iloc[0])
        viewer.show_scan(session, participant, with_map=True)
        viewer.verdict_form(session, participant, blinded=False)
        viewer.confirm_saving()
        viewer.verdict_table([one for one in given if one.participant == participant])
        display.text(f"{MAP_MEANING} {MAP_LIMITS}", "note")


def _accepts_unblinding(session: ReviewSession) -> bool:
    key = session.key("accepted")
    if st.session_state.get(key) or verdicts.seen_by(session.run.path, session.reviewer):
        return True
    advice = (
        "People in the audit sample are left off the list until you have answered for them."
        if verdicts.load_design(session.run.path)
        else "If you will take part in the audit, draw its sample on the Audit page first: its "
        "people are then left off this list until you have answered for them."
    )
    display.text(
        "The worklist shows scores. Once you have been shown a person's score or map, your "
        f"verdicts on them are unblinded for good, and don't count in the audit. {advice}",
        "info",
    )
    st.button("Show the worklist", type="primary", on_click=_remember, args=(key, True))
    return False


def _filtered(session: ReviewSession, people: pd.DataFrame) -> pd.DataFrame:
    first, second, third = st.columns(3)
    people = people[_GROUPS[first.selectbox("Show", list(_GROUPS))](people)]
    stages = sorted(set(session.run.participants.stage) - {""})
    orders = [order for order in _ORDERS if stages or order != "Stage"]
    columns, ascending = _ORDERS[second.selectbox("Sort by", orders)]
    if sought := third.text_input("Find an ID", max_chars=200).strip():
        people = people[people.participant.str.contains(sought, case=False, regex=False)]
    verdict = first.selectbox("Verdict", [_ANY, "None yet", *verdicts.VERDICTS])
    if verdict != _ANY:
        people = people[people.verdict == ("" if verdict == "None yet" else verdict)]
    if stages and (stage := second.selectbox("Stage", stages, None, placeholder=_ANY)):
        people = people[people.stage == stage]
    # The count ignores the filters, or it would tell whether a sampled person is flagged.
    if waiting := session.store.awaiting_audit(session.reviewer):
        label = "Include the audit sample, and give up my blinding"
        if not st.checkbox(label, key=session.key("unblind")):
            people = people[~people.participant.isin(waiting)]
            display.text(f"{len(waiting)} people in the audit sample are left off.", "note")
    return people.sort_values(columns, ascending=ascending, kind="stable")


def _worklist(session: ReviewSession, people: pd.DataFrame) -> None:
    if people.empty:
        display.text("Nobody matches.", "info")
        return
    rows, footer = st.container(gap="xsmall"), st.container(horizontal=True)
    pages = math.ceil(len(people) / ROWS_PER_PAGE)
    page = footer.number_input(f"Page (of {pages:,}; {len(people):,} people)", 1, pages, width=200)
    shown = people.iloc[(page - 1) * ROWS_PER_PAGE : page * ROWS_PER_PAGE]
    session.store.reveal(shown.participant.tolist(), session.reviewer)
    key = session.key("case")
    current = st.session_state.setdefault(key, shown.participant.iloc[0])
    with rows.container(horizontal=True, wrap=False):
        st.space(64)
        display.row(("Participant", "Score", "Flagged", "Label", "Verdict"), strong=True)
    for person in shown.itertuples():
        is_open = person.participant == current
        with rows.container(horizontal=True, wrap=False, vertical_alignment="center"):
            st.button(
                "View",
                key=session.key("open", person.participant),
                type="primary" if is_open else "secondary",
                on_click=_remember,
                args=(key, person.participant),
                width=64,
            )
            flagged = "yes" if person.flagged else "no"
            label = person.stage or _status(person)
            cells = (person.participant, f"{person.score:.2f}", flagged, label, person.verdict)
            display.row(cells, strong=is_open)
    display.text("Your verdicts on everyone listed here are unblinded from now on.", "note")


def _describe(person: pd.Series) -> None:
    display.text(person.participant, "title")
    facts = [
        f"Score {person.score:.2f}",
        "flagged" if person.flagged else "not flagged",
        _status(person),
        f"stage {person.stage}" if person.stage else "",
        f"age {person.age:g}" if pd.notna(person.get("age")) else "",
        person.get("sex", ""),
    ]
    display.text(" · ".join(filter(None, facts)))
    if person.held_out:
        origin = f"the model of fold {person.fold:.0f}, which never saw this person"
        display.text(f"The score and the map come from {origin}.", "note")
    else:
        origin = (
            "trained on this very scan"
            if pd.isna(person.fold)
            else "trained, or may have trained, on other scans of this person"
        )
        display.text(
            f"The score and the map come from a model that {origin}, so they may reflect "
            "remembering rather than recognising.",
            "warning",
        )


def _status(person: Any) -> str:
    if person.diagnosed:
        return "diagnosed"
    return "confirmed healthy" if person.confirmed_healthy else "undiagnosed"


def _export(session: ReviewSession, has_verdicts: bool) -> None:
    if st.button("Export the verdicts", disabled=not has_verdicts):
        path = verdicts.export_verdicts(session.run)
        display.text(
            "Written. To count the “diseased” verdicts as diagnoses in the next run, give "
            "`adpu train` your own label table, if you have one, with `--labels`, and add "
            f"`--labels {shlex.quote(str(path))} --verdicts-as-diagnosed`",
            "info",
        )
        st.download_button("Download", path.read_bytes(), path.name, "text/csv", on_click="ignore")


def _remember(key: str, value: object) -> None:
    st.session_state[key] = value
