"""Which view a cohort's pictures are, by their pixels, and the slab of the head that they show."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from adpu.cohort.findings import Findings
from adpu.cohort.sample import Sample
from adpu.cohort.settings import CohortSettings
from adpu.preprocess.settings import PreprocessSettings
from adpu.scans.scan import Scan

_VISITS_LOOKED_AT = 5
_VOTES_NEEDED = 0.6


def with_view(
    visits: Sequence[Sequence[Scan]], settings: CohortSettings, findings: Findings, device: str
) -> PreprocessSettings:
    """The settings with the view decided. It stops if the pixels don't say, or say otherwise."""
    from adpu.preprocess.loading import shown_view  # torch takes seconds to import

    are_volumes = visits[0][0].kind != "picture"
    view = settings.preprocess.view_of(are_volumes)
    if not are_volumes:
        some = visits[:: max(1, len(visits) // _VISITS_LOOKED_AT)][:_VISITS_LOOKED_AT]
        views = Counter(shown_view(visit, settings.scans, device) for visit in some)
        [(shown, votes)] = views.most_common(1)
        shown = shown if votes >= _VOTES_NEEDED * len(some) else None
        if view == "auto" and shown:
            findings.notes.append(f"The pictures look {shown}, and are read so.")
        elif view == "auto":
            findings.stop(
                "The pictures look like neither coronal nor axial slices of a brain. If they are, "
                "say which with --view coronal or --view axial."
            )
        elif shown and shown != view:
            findings.stop(
                f"The pictures look {shown}, but {view} ones are expected. To train on them, leave "
                "out --view and any axial settings. A run scores only its own view, and only "
                "coronal pictures can be measured."
            )
        view = (shown or "axial") if view == "auto" else view
    return settings.preprocess.model_copy(update={"view": view})


def with_slab(settings: PreprocessSettings, samples: Sequence[Sample]) -> PreprocessSettings:
    """A model that learns from coronal pictures must later read the same slab of a whole head."""
    slabs = [one.stack.slab for one in samples if one.kind == "pictures" and one.stack.slab]
    if not slabs:
        return settings
    back, front = np.median(slabs, axis=0).clip(-42, -4).round(1).tolist()
    return settings.model_copy(update={"slab_mm": (back, front)})
