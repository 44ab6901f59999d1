"""The one self-contained page that `adpu inspect` writes."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from adpu.cohort.findings import MISMATCHES
from adpu.cohort.identity.duplicates import groups_under_two_names
from adpu.cohort.participants import Participant
from adpu.cohort.quality import Deviation
from adpu.preprocess.stack import Stack
from adpu.present.pages import data_url, page_template

MOST_THUMBNAILS = 400  # in each section, which keeps the page to a few megabytes
_MOST_LISTED = 200  # codes of one meaning, or IDs with one mismatch
_SLICES_SHOWN = 3
_THUMBNAIL_HEIGHT = 112
_WHITE = 1.25  # white matter is near 1
_MEASURES = {
    "spacing_mm": "spacing (mm)",
    "coverage": "coverage",
    "contrast": "intensity contrast",
    "alignment": "alignment",
    "confidence": "confidence",
}


@dataclass(frozen=True)
class _Card:
    title: str
    details: str
    picture: str
    remarks: tuple[str, ...]


def render_page(
    summary: Mapping[str, Any],
    participants: Sequence[Participant],
    deviations: Sequence[Sequence[Deviation]],
) -> str:
    """The page's HTML, from what `summary.json` holds and each participant's deviations."""

    def cards(positions: Sequence[int]) -> list[_Card]:
        return [_card(participants[i], deviations[i]) for i in positions]

    everyone = range(len(participants))
    unusual = sorted((i for i in everyone if deviations[i]), key=lambda i: -deviations[i][0].excess)
    usual = [i for i in everyone if not deviations[i]]
    twice: dict[str, list[int]] = {}
    if summary["people_known"]:
        twice = {group: [] for group in groups_under_two_names(participants)}
    for i in [i for i in everyone if participants[i].group in twice][:MOST_THUMBNAILS]:
        twice[participants[i].group].append(i)
    return page_template("inspection.html", {"grouped": "{:,}".format, "ages": ages}).render(
        summary=summary,
        most_listed=_MOST_LISTED,
        mismatch_titles=MISMATCHES,
        unusual=cards(unusual[:MOST_THUMBNAILS]),
        unusual_count=len(unusual),
        duplicates=[cards(positions) for positions in twice.values() if positions],
        usual=cards(_spread(usual, MOST_THUMBNAILS)),
        usual_count=len(usual),
        oriented=any(one.sample.kind == "volumes" for one in participants),
    )


def ages(age: Mapping[str, Any]) -> str:
    if not age["n"]:
        return "not recorded"
    return f"median {age['median']:.0f}, from {age['youngest']:.0f} to {age['oldest']:.0f}"


def _spread(positions: Sequence[int], count: int) -> list[int]:
    picked = np.linspace(0, len(positions) - 1, min(count, len(positions))).round()
    return [positions[int(i)] for i in picked]


def _card(participant: Participant, deviations: Sequence[Deviation]) -> _Card:
    details = (
        "diagnosed" if participant.is_diagnosed else "unlabelled",
        participant.stage.name if participant.stage else "",
        participant.side or "",
    )
    remarks = tuple(
        f"{_MEASURES[one.measure]} {one.value:.2f}, usually {one.median:.2f}" for one in deviations
    )
    strip = _strip(participant.sample.stack)
    return _Card(participant.id, " · ".join(filter(None, details)), strip, remarks)


def _strip(stack: Stack) -> str:
    """The first, middle and last slices side by side, on one grey scale for everyone."""
    slices = np.hstack([stack.slices[i] for i in _spread(range(len(stack.slices)), _SLICES_SHOWN)])
    image = Image.fromarray((np.clip(slices / _WHITE, 0, 1) * 255).astype(np.uint8))
    image.thumbnail((image.width, _THUMBNAIL_HEIGHT))
    encoded = io.BytesIO()
    image.save(encoded, format="JPEG", quality=80)
    return data_url(encoded.getvalue(), "jpeg")
