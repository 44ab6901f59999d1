"""Who is flagged: by each fold's prior, by how many charts can be reviewed, or by recall."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from scipy.stats import binomtest

from adpu.errors import UserError
from adpu.evaluate.estimates import Match, OperatingPoint
from adpu.evaluate.pairs import comparable_pairs, what_to_match
from adpu.score.people import in_age_range, sites_of, tested, waiting
from adpu.score.scale import cut_for_count, threshold_for, to_score, to_standard

NOBODY = 1.0  # no score reaches it
# With this many diagnosed, about five of them anchor the prior, and its cut gets half the say.
_DIAGNOSED_FOR_HALF = 25
# Cross-fitting can double the variance under chance; noise then passes this once in twenty.
_EVIDENCE_NEEDED = 2.33


def fold_cut(
    prior: float, scores: np.ndarray, diagnosed: np.ndarray, weights: np.ndarray, estimated: bool
) -> float:
    """A fold's cut, from its training people alone. `prior` is their weighted prevalence.

    An estimated prior rests on a few anchors, so its cut is drawn towards one that uses all the
    diagnosed: halfway from their mean to the lower quartile of the undiagnosed.
    """
    cut = threshold_for(prior, scores, diagnosed, weights)
    if not estimated:
        return cut
    standard, others = to_standard(scores), weights * ~diagnosed
    low = np.quantile(standard, 0.25, weights=others, method="inverted_cdf")
    halfway = (np.average(standard, weights=weights * diagnosed) + low) / 2
    trust = diagnosed.sum() / (diagnosed.sum() + _DIAGNOSED_FOR_HALF)
    return float(to_score(trust * to_standard(np.array(cut)) + (1 - trust) * halfway))


def require_possible(flag_top: int | None, recall: float | None, tested_diagnosed: int) -> None:
    if flag_top is not None and recall is not None:
        raise UserError("--flag-top and --recall each decide who is flagged. Give only one.")
    if recall is not None and not _may_miss(recall, tested_diagnosed):
        raise UserError(
            f"--recall {recall:g} can be guaranteed only with {math.ceil(1 / (1 - recall) - 1e-9)} "
            f"held-out diagnosed people, and there are {tested_diagnosed}. Ask for less, or use "
            "--flag-top."
        )


def choose_operating_point(
    people: pd.DataFrame,
    fold_cuts: Sequence[float],
    flag_top: int | None = None,
    recall: float | None = None,
    proven: bool = False,
) -> OperatingPoint:
    """No stage is used. `fold_cuts` apply unless `flag_top` or `recall` is given.

    `proven` says that the model beat chance elsewhere, and need not do so on these people.
    """
    people = people[in_age_range(people)]
    held_out = tested(people)
    known = held_out.score[held_out.diagnosed].to_numpy()
    require_possible(flag_top, recall, len(known))
    if withheld := None if proven else _why_nobody(held_out):
        cuts, span = [NOBODY] * len(fold_cuts), None
    elif flag_top is not None:
        scores = people.score[waiting(people)].to_numpy()
        cuts = [cut_for_count(flag_top, scores) if len(scores) else NOBODY] * len(fold_cuts)
        span = _quantile_range(scores, cuts[0])
    elif recall is not None:
        cuts = [_conformal_cut(recall, known)] * len(fold_cuts)
        span = _quantile_range(known, cuts[0])
    else:
        cuts = list(fold_cuts)
        span = _range_over_folds(held_out.score.to_numpy(), known, cuts)
    return OperatingPoint(
        flag_top=flag_top,
        recall=recall,
        threshold=cuts[0] if len(set(cuts)) == 1 else float(np.mean(cuts)),
        fold_thresholds=cuts,
        threshold_range=span,
        withheld=withheld,
    )


def _why_nobody(held_out: pd.DataFrame) -> str | None:
    """Telling old from young, or one site from another, doesn't count."""
    diagnosed = held_out.diagnosed.to_numpy()
    matched_on = what_to_match(held_out, diagnosed)
    found = comparable_pairs(held_out, diagnosed, matched_on).auc(held_out.score.to_numpy())
    if found is None:
        return "the held-out people are not both diagnosed and undiagnosed, so nothing was tested"
    if found.value > 0.5 and _evidence(held_out, matched_on) > _EVIDENCE_NEEDED:
        return None
    rest = f"others of their {' and '.join(matched_on)}" if matched_on else "the rest"
    return (
        f"the held-out diagnosed are not told from {rest} better than chance: "
        f"AUC {found.value:.2f} ({found.low:.2f} to {found.high:.2f})"
    )


def _evidence(people: pd.DataFrame, beyond: Sequence[Match]) -> float:
    """In standard errors, how far diagnosis and score go together once both are regressed on age
    and site. It uses everyone, so a small cohort shows more than its comparable pairs can."""
    columns = [np.ones(len(people))]
    if "site" in beyond:
        columns += list(np.unique(sites := sites_of(people))[1:, None] == sites)
    if "age" in beyond:
        ages = people.age.to_numpy()
        bends = int(np.clip(len(people) // 40, 1, 8))
        knots = np.nanquantile(ages, np.arange(bends) / bends)
        columns += [np.isnan(ages), *np.nan_to_num((ages - knots[:, None]).clip(0))]
    design, standard = np.column_stack(columns), to_standard(people.score.to_numpy())
    tamed = standard.clip(*np.quantile(standard, [0.02, 0.98]))
    both = np.column_stack([people.diagnosed.to_numpy(dtype=float), tamed])
    slopes, _, used, _ = np.linalg.lstsq(design, both)
    products = (both - design @ slopes).prod(axis=1)
    spare = 1 - (used - 1) / len(people)
    return float(products.sum() * np.sqrt(spare / (products @ products + 1e-12)))


def _may_miss(recall: float, known: int) -> int:
    return math.floor((1 - recall) * known + 1e-9)


def _conformal_cut(recall: float, known: np.ndarray) -> float:
    """Just above the k-th lowest of n known cases, where k = floor((1 − recall)·n).

    Another such case falls below it with a chance of k/(n + 1). Each known case is flagged
    exactly if it outscores the k-th lowest of the others, so its own score never sets its cut.
    """
    ranked, missed = np.sort(known), _may_miss(recall, len(known))
    return float(min(np.nextafter(ranked[missed - 1], 1), ranked[missed]))


def _quantile_range(scores: np.ndarray, cut: float) -> tuple[float, float] | None:
    """Where a cut at this rank among `scores` would fall in other cohorts like this one."""
    if not len(scores):
        return None
    below = binomtest(int((scores < cut).sum()), len(scores))
    return _cuts_at(scores, *below.proportion_ci(method="exact"))


def _range_over_folds(
    scores: np.ndarray, known: np.ndarray, cuts: Sequence[float]
) -> tuple[float, float] | None:
    """The same from how the folds differ in the share that they would flag, with Nadeau and
    Bengio's (2003) variance, and from the error in the diagnosed's mean, which they all share."""
    if (folds := len(cuts)) == 1 or len(known) < 2:
        return None
    angles = np.arcsin(np.sqrt([np.mean(scores < cut) for cut in cuts]))
    margin = stdtrit(folds - 1, 0.975) * angles.std(ddof=1) * np.sqrt(1 / folds + 1 / (folds - 1))
    low, high = np.sin(np.clip(angles.mean() + np.array([-margin, margin]), 0, np.pi / 2)) ** 2
    centre, ends = (
        to_standard(np.array(cuts)).mean(),
        to_standard(np.array(_cuts_at(scores, low, high))),
    )
    shared = stdtrit(len(known) - 1, 0.975) * to_standard(known).std(ddof=1) / np.sqrt(len(known))
    lenient, strict = to_score(centre + np.hypot(ends - centre, shared * 2 / 3) * [-1, 1]).tolist()
    return lenient, strict


def _cuts_at(scores: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """The cuts with these shares below them. Past the scores seen, anything is possible."""
    ranked = np.r_[0.0, np.sort(scores), NOBODY]
    places = np.array([low, high]) * (len(ranked) - 1)
    lenient, strict = np.interp(places, np.arange(len(ranked)), ranked).tolist()
    return lenient, strict
