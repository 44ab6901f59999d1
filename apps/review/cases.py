"""The Cases page: the worklist, and one case with its map.

The list is sorted and cut into pages here, not in the browser, so that the rows that reach a
reviewer are exactly those recorded as seen.
"""

import shlex
from typing import Any

import pandas as pd
import streamlit as st
from adpu_review import display
from adpu_review.case import Case, neighbours, show_case, verdict_table
from adpu_review.session import ReviewSession
from adpu_review.stages import choose_map

from adpu.present.maps import MAP_LIMITS, MAP_MEANING, colour_bar, png
from adpu.runs import verdicts
from adpu.runs.folder import summary_of
from adpu.score.people import in_age_range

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
_COLOUR_BAR = png(colour_bar(300))
_ANY, _NONE_YET, _NOT_BY_ME = "Any", "None yet", "Not yet by me"


def show(session: ReviewSession) -> None:
    if not session.may_see_people() or not _accepts_unblinding(session):
        return
    listing, case = st.columns((1, 3))
    with listing:
        with st.container(horizontal=True, wrap=False, gap="xsmall"):
            sought = st.text_input(
                "Find an ID", max_chars=200, placeholder="Find an ID", label_visibility="collapsed"
            ).strip()
            with st.popover("Options"):
                people, with_stages = _filtered(session, sought)
                choice = choose_map(session)
        order = people.participant.tolist()
        with st.container(gap="xxsmall"):
            participant = _worklist(session, people) if order else None
            if not order:
                nobody = "No ID that you may see holds that." if sought else "Nobody is left."
                display.text(nobody, "info")
        session.offer_to_unblind("Sampled people are left off")
        _export(session)
    if participant is None:
        return
    person = people.iloc[order.index(participant)]
    moves = neighbours(order, participant)
    moves["saved"] = moves["next"] or participant
    with case:
        facts = _facts(person, with_stages)
        show_case(Case(session, participant, blinded=False), "cases", moves, facts, choice)
        _origin(person, summary_of(session.run).is_external)
        verdict_table(session.blinding.consult(session.run, [participant]))
        st.image(_COLOUR_BAR, output_format="PNG", alt="The map's colours, from 0 to 3 and over")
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
    st.button(
        "Show the worklist", type="primary", on_click=st.session_state.update, args=({key: 1},)
    )
    return False


def _filtered(session: ReviewSession, sought: str) -> tuple[pd.DataFrame, bool]:
    """The list, and whether stages were asked for. An ID is sought among everyone."""
    everyone, stages = session.blinding.people(session.run), list(summary_of(session.run).stages)
    group = st.selectbox("Show", list(_GROUPS), key="show", bind="query-params")
    people = everyone[_GROUPS[group](everyone)]
    words = [_ANY, _NONE_YET, _NOT_BY_ME, *verdicts.VERDICTS]
    word = st.selectbox("Verdict", words, key="verdict", bind="query-params")
    if word == _NOT_BY_ME:
        own = verdicts.latest_verdicts(session.blinding.own(session.run))
        people = people[~people.participant.isin([one.participant for one in own])]
    elif word != _ANY:
        people = people[people.verdict == ("" if word == _NONE_YET else word)]
    sorting = st.container()
    with_stages = bool(stages) and st.toggle("Show stages", key="stages", bind="query-params")
    if with_stages and (stage := st.selectbox("Stage", stages, None, placeholder=_ANY)):
        people = people[people.stage == stage]
    orders = [order for order in _ORDERS if with_stages or order != "Stage"]
    by, ascending = _ORDERS[sorting.selectbox("Sort by", orders, key="sort", bind="query-params")]
    if sought:
        people = everyone[everyone.participant.str.contains(sought, case=False, regex=False)]
    people = people.sort_values(by, ascending=ascending, kind="stable")
    if by == ["score"]:  # a score says little of those outside the age range
        people = people.iloc[(~in_age_range(people)).argsort(kind="stable")]
    return people, with_stages


def _worklist(session: ReviewSession, people: pd.DataFrame) -> str:
    """Shows the page that holds the open case, and gives that person. They are always listed."""
    order = people.participant.tolist()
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
    return order[place]


def _facts(person: pd.Series, with_stage: bool) -> str:
    status = "confirmed healthy" if person.confirmed_healthy else "undiagnosed"
    flag = "flagged" if person.flagged else "not flagged"
    flag = flag if pd.notna(person.get("threshold", 0)) else "no flag either way"
    flag = "too far in age to flag" if person.get("outside_age_range") else flag
    facts = [
        "diagnosed" if person.diagnosed else status,
        f"score {person.score:.2f}, {flag}",
        f"stage {person.stage}" if person.stage and with_stage else "",
    ]
    return " · ".join(filter(None, facts))


def _origin(person: pd.Series, external: bool) -> None:
    if person.get("unusual"):
        display.text(
            "This scan is unlike the training cohort's. Don't rely on its score.", "warning"
        )
    if person.held_out:
        model = "the trained run's models" if external else f"the model of fold {person.fold:.0f}"
        origin = f"{model}, which never saw this person"
        display.text(f"The score and the map come from {origin}.", "note")
        return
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


def _export(session: ReviewSession) -> None:
    if not st.button("Export the verdicts"):
        return
    path, blinding = verdicts.export_verdicts(session.run), session.blinding
    display.text(
        "Written. To count the “diseased” verdicts as diagnoses in the next run, give "
        "`adpu train` your own label table, if you have one, with `--labels`, and add "
        f"`--labels {shlex.quote(str(path))} --verdicts-as-diagnosed`",
        "info",
    )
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
