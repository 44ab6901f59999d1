"""Who is looking at which run, and where they have got to."""

from collections.abc import Collection
from dataclasses import dataclass

import streamlit as st
from adpu_review import display
from adpu_review.blinding import Blinding
from adpu_review.store import RunStore

from adpu.evaluate.summary import Summary
from adpu.present.figures import marks_of
from adpu.runs.folder import RunFolder, summary_of

_EXPORT = "This run is an export, which holds nothing about people. Open the folder it came from."
_NO_NAME = (
    "Type your name above first, the same way each time. It is saved with your verdicts, and with "
    "a record of whose scores you have been shown."
)


@dataclass(frozen=True)
class ReviewSession:
    store: RunStore
    run_name: str
    reviewer: str  # empty until typed

    @property
    def run(self) -> RunFolder:
        return self.store.runs[self.run_name]

    @property
    def summary(self) -> Summary:
        return summary_of(self.run)

    @property
    def blinding(self) -> Blinding:
        synthetic = self.summary.synthetic
        runs = (run for run in self.store.with_people if summary_of(run).synthetic == synthetic)
        return Blinding(tuple(runs), self.reviewer)

    @property
    def marks(self) -> list[str]:
        return marks_of(self.summary)

    def key(self, *parts: str) -> str:
        """Make a key for widgets and state that must not carry over to another run or reviewer."""
        return repr((self.run_name, self.reviewer, *parts))

    def place(self, page: str) -> str | None:
        """Give who is open on a page. The server keeps that, as an address is no place for IDs."""
        key = self.key("place", page)
        return st.session_state.setdefault(key, self.store.places.get(key))

    def go_to(self, page: str, participant: str | None) -> None:
        key = self.key("place", page)
        st.session_state[key] = self.store.places[key] = participant

    def may_see_people(self, needs_name: bool = True) -> bool:
        """Check that the run has people and the reviewer a name, and say what is missing."""
        problem = _EXPORT * self.summary.exported or _NO_NAME * (needs_name and not self.reviewer)
        if problem:
            display.text(problem, "info")
        return not problem

    def offer_to_unblind(self, withheld: str, among: Collection[str] | None = None) -> bool:
        """If any of these people, or of the run's, is hidden, say what is withheld and why."""
        blinding = self.blinding
        among = set(self.run.participants.participant if among is None else among)
        if not (hidden := blinding.hidden() & among):
            return False
        if not self.reviewer:
            display.text(f"{withheld}, in case you take part in the audit. Type your name.", "note")
            return True
        audits = " and ".join(
            f"{count} more in the audit" + ("" if run is self.run else f" of {name}")
            for name, run in self.store.runs.items()
            if run in blinding.runs and (count := len(blinding.awaited(run) & hidden))
        )
        display.text(f"{withheld} until you have answered for {audits}.", "note")
        with st.popover("Give up my blinding", key=self.key("unblind")):
            display.text(
                f"This can't be undone. No verdict by {self.reviewer} on these {len(hidden)} "
                "people will ever count in the audit.",
                "warning",
            )
            st.button("Give it up for good", on_click=blinding.reveal, args=(hidden,))
        return True
