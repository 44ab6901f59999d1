"""People who appear twice: under two names, or on both sides of a given split."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from adpu.cohort.findings import Findings
from adpu.cohort.folders import side_of
from adpu.cohort.participants import Participant
from adpu.scans.scan import Scan


def groups_under_two_names(participants: Sequence[Participant]) -> dict[str, tuple[str, ...]]:
    members: dict[str, dict[str, None]] = defaultdict(dict)
    for participant in participants:
        members[participant.group][participant.id] = None
    return {group: tuple(ids) for group, ids in members.items() if len(ids) > 1}


def report_overlap(
    participants: Sequence[Participant],
    scans: Iterable[tuple[str | None, Scan]],
    findings: Findings,
    *,
    people_known: bool,
    split_is_given: bool,
    inspecting: bool,
) -> int:
    """Returns how many people appear twice. `scans` has each usable scan with its owner's group."""
    sides: dict[str, set[str | None]] = defaultdict(set)
    for group, scan in scans:
        if group:
            sides[group].add(side_of(scan))
    on_both = {group for group, own in sides.items() if {"train", "test"} <= own}
    renamed = set(groups_under_two_names(participants)) if people_known else set()
    if renamed:
        findings.warnings.append(
            f"People who seem, from their images, to appear under more than one ID: "
            f"{len(renamed):,}. When split by participant, each one's IDs share a fold."
        )
    if not split_is_given and not inspecting:
        if on_both:
            findings.notes.append(
                f"The train and test folders are ignored; {len(on_both):,} people are in both."
            )
        return len(renamed)
    if on_both:
        tested = sum("test" in own for own in sides.values())
        counted = (
            f"{len(on_both):,} of the {tested:,} people in test are also in train"
            if people_known
            else f"{len(on_both):,} runs of matching slices have pictures in both"
        )
        findings.warnings.append(
            f"Test and train share their people: {counted}. A score on the given split partly "
            "measures remembering them; --split participant doesn't."
        )
    elif people_known and {"train", "test"} <= set().union(*sides.values()):
        findings.notes.append("Nobody was found in both train and test.")
    return len(renamed | on_both)
