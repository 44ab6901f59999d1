"""Tests whether the diagnosed were scanned or stored differently, which a network would learn."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage, stats

from adpu.cohort.participants import Participant, Sample
from adpu.preprocess.notes import ALREADY_ALIGNED, ALREADY_STRIPPED

_FALSE_ALARMS = 0.01  # of cohorts, over all the tests together
_LEAST_DIFFERENCE = 0.1  # in a share, or in twice the AUC
_MOST_LEVELS = 8
_AIR_BELOW = 0.12  # white matter is near 1
_SKULL_BELOW = 0.8  # of the scalp outside it and of the brain inside


def has_skull(picture: np.ndarray) -> bool:
    """Whether a slice is bright, dark and bright again from its outline in, as a whole head is."""
    values = picture.astype(np.float32)
    head = ndimage.binary_closing(np.pad(values > _AIR_BELOW, 4), iterations=3)
    depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes(head))[4:-4, 4:-4]
    rings = np.arange(1, round(0.3 * depth.max()) + 1)
    if len(rings) < 3:
        return False
    profile = np.array(ndimage.median(values, np.ceil(depth).astype(int), rings))
    outside, inside = np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1]
    return bool(np.any(profile < _SKULL_BELOW * np.minimum(outside, inside)))


def _properties(sample: Sample) -> dict[str, Any]:
    stored, stack = sample.scans[0].acquisition, sample.stack
    pictures = sample.kind == "pictures"
    whole = has_skull(stack.slices[len(stack.slices) // 2]) if pictures else None
    return {
        "image size": stored.shape and tuple(sorted(stored.shape)),
        "voxel spacing": stored.spacing_mm
        and tuple(sorted(round(mm, 2) for mm in stored.spacing_mm)),
        "file format": stored.file_format,
        "bit depth": stored.bit_depth,
        "skull stripping": not whole if pictures else ALREADY_STRIPPED in stack.notes,
        "alignment to a template": ALREADY_ALIGNED in stack.notes,
        "number of pictures": (len(sample.scans),),
        "field strength": stored.field_strength,
        "scanner": stored.scanner,
        "protocol": stored.protocol,
    }


def acquisition_warnings(participants: Sequence[Participant]) -> list[str]:
    """Name the properties that differ by group, but no value, which could identify a hospital."""
    described = [_properties(one.sample) for one in participants]
    comparisons: dict[str, list[Any]] = {
        "The diagnosed and the others": [one.is_diagnosed for one in participants],
        "The healthy stages and the others": [p.stage and p.stage.healthy for p in participants],
    }
    tests = []
    for who, groups in comparisons.items():
        known = [i for i, group in enumerate(groups) if group is not None]
        first = np.array([groups[i] for i in known], bool)
        for name in described[0] if 0 < first.sum() < len(first) else ():
            values = [described[i][name] for i in known]
            tests += [(who, name, *result) for result in _compare(values, first)]
    found: dict[str, list[str]] = {}
    for who, name, p, difference in tests:
        told = any(name in names for names in found.values())
        if p * len(tests) < _FALSE_ALARMS and difference >= _LEAST_DIFFERENCE and not told:
            found.setdefault(who, []).append(name)
    return [
        f"{who} differ in how their scans were acquired or stored: {', '.join(names)}. A score can "
        "follow that instead of the disease, which would flatter every figure. Export everyone's "
        "scans in the same way, or keep to people who were scanned alike."
        for who, names in found.items()
    ]


def _compare(values: list[Any], first: np.ndarray) -> list[tuple[float, float]]:
    """The p-value and size of each difference. Not recorded is a value like any other."""
    counts, results = Counter(values), []
    common = [value for value, n in counts.most_common(_MOST_LEVELS) if n > 1]
    for level in common if len(counts) > 2 else common[: len(counts) - 1]:
        has = np.array([value == level for value in values])
        table = [[np.sum(has & side), np.sum(~has & side)] for side in (first, ~first)]
        difference = abs(has[first].mean() - has[~first].mean())
        results.append((stats.fisher_exact(table).pvalue, difference))
    if len(counts) > 2 and all(isinstance(value, tuple) for value in values):
        sizes = np.array([math.prod(value) for value in values])
        result = stats.mannwhitneyu(sizes[first], sizes[~first])
        auc = result.statistic / (first.sum() * (~first).sum())
        results.append((result.pvalue, abs(2 * auc - 1)))
    return results
