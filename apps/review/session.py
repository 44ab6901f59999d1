"""Who is looking at which run."""

from dataclasses import dataclass

from adpu_review import display
from adpu_review.store import RunStore

from adpu.runs.folder import RunFolder, require_private_part


@dataclass(frozen=True)
class ReviewSession:
    store: RunStore
    run_name: str
    reviewer: str  # empty until typed

    @property
    def run(self) -> RunFolder:
        return self.store.runs[self.run_name]

    def key(self, *parts: str) -> str:
        """For widgets and state that must not carry over to another run or reviewer."""
        return repr((self.run_name, self.reviewer, *parts))

    def may_see_people(self) -> bool:
        """Says what is missing if not."""
        require_private_part(self.run)
        if not self.reviewer:
            display.text(
                "Type your name in the sidebar first, the same way each time. It is saved with "
                "your verdicts, and with a record of whose scores you have been shown.",
                "info",
            )
        return bool(self.reviewer)
