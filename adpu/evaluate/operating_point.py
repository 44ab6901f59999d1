"""Who is flagged: by default, by how many charts can be reviewed, or by recall."""

import math
from collections.abc import Sequence

import numpy as np

from adpu.errors import UserError
from adpu.evaluate.auc import comparable_pairs, what_to_match
from adpu.evaluate.estimates import Match, OperatingPoint
from adpu.evaluate.prevalence import prevalence_doubts
from adpu.score.people import People, in_age_range, sites_of, tested
from adpu.score.prevalence import DIAGNOSED_NEEDED, diseased_share
from adpu.score.scale import to_score, to_standard
from adpu.score.threshold import conformal_cut, cut_for_count, default_threshold, may_miss
from adpu.settings import Settings

RESAMPLES = 200  # enough for a variance (Efron and Tibshirani 1993)
_DECIDING = (
    *("score", "diagnosed", "confirmed_healthy", "unblinded"),
    *("fold", "outside_age_range", "age_weight"),
)
NOBODY = 1.0  # no score reaches it
# Cross-fitting can double the variance under chance; noise then passes this once in twenty.
_EVIDENCE_NEEDED = 2.33


def require_possible(flag_top: int | None, recall: float | None, tested_diagnosed: int) -> None:
    if flag_top is not None and recall is not None:
        raise UserError("--flag-top and --recall each decide who is flagged. Give only one.")
    if recall is not None and not may_miss(recall, tested_diagnosed):
        raise UserError(
            f"--recall {recall:g} can be guaranteed only with {math.ceil(1 / (1 - recall) - 1e-9)} "
            f"held-out diagnosed people, and there are {tested_diagnosed}. Ask for less, or use "
            "--flag-top."
        )


def run_operating_point(
    people: People, fold_cuts: Sequence[float], settings: Settings
) -> OperatingPoint:
    """Choose a trained run's point. With one test set, its training people set the default."""
    at_random = settings.diagnosed_at_random and not prevalence_doubts(people, settings)
    fixed = fold_cuts[0] if len(fold_cuts) == 1 else None
    return choose_operating_point(
        people, settings.flag_top, settings.recall, settings.prior, at_random, fixed
    )


def choose_operating_point(
    people: People,
    flag_top: int | None = None,
    recall: float | None = None,
    given_prior: float | None = None,
    at_random: bool = False,
    fixed: float | None = None,
    proven: bool = False,
) -> OperatingPoint:
    """Set the run's one threshold. No stage is used.

    `fixed` is a threshold from other people, which holds unless `flag_top` or `recall` is given.
    `proven` says that the model beat chance elsewhere, and need not do so on these people.
    """
    held_out = tested(people[in_age_range(people)])
    require_possible(flag_top, recall, held_out.diagnosed.sum())
    point = OperatingPoint(
        flag_top=flag_top,
        recall=recall,
        given_prior=given_prior,
        at_random=at_random,
        threshold=NOBODY,
        fold_thresholds=[],
        threshold_range=None,
        withheld=None if proven else _why_nobody(held_out),
    )
    span = None
    if point.withheld:
        threshold = NOBODY
    elif fixed is not None and flag_top is None and recall is None:
        threshold = fixed
    else:
        threshold, random = threshold_of(people, point), np.random.default_rng(0)
        drawn = people.sort_values("score")[[name for name in _DECIDING if name in people]]
        again = [
            threshold_of(drawn.take(random.integers(len(drawn), size=len(drawn))), point)
            for _ in range(RESAMPLES)
        ]
        span = tuple(np.quantile(again, [0.025, 0.975]).tolist())
    folds = len(people.fold.dropna().unique())
    return point.model_copy(
        update={
            "threshold": threshold,
            "fold_thresholds": [threshold] * max(folds, 1),
            "threshold_range": span,
        }
    )


def threshold_of(people: People, point: OperatingPoint) -> float:
    """Apply the point's rule to these people, who may be a resample."""
    scores, inside = people.score.to_numpy(), in_age_range(people)
    diagnosed, healthy = people.diagnosed.to_numpy(), people.confirmed_healthy.to_numpy()
    if point.flag_top is not None:
        listed = scores[inside & ~diagnosed & ~healthy]
        return min(cut_for_count(point.flag_top, listed), NOBODY) if len(listed) else NOBODY
    chosen = inside & people.fold.notna().to_numpy()
    if "unblinded" in people:
        diagnosed = diagnosed & ~people.unblinded.to_numpy()
    standard, known = to_standard(scores[chosen]), diagnosed[chosen]
    if known.all() or not known.any():
        return NOBODY
    if point.recall is not None:
        cases = scores[chosen][known]
        return conformal_cut(point.recall, cases) if may_miss(point.recall, len(cases)) else 0.0
    weights = people.age_weight.to_numpy() if "age_weight" in people else np.ones(len(people))
    prevalence, trust = point.given_prior and point.given_prior / inside.mean(), 1.0
    possible = known | ~healthy[chosen]
    if point.at_random and not prevalence and known.sum() >= DIAGNOSED_NEEDED:
        share = diseased_share(standard[possible], known[possible])
        prevalence, trust = share.value * possible.mean(), share.trust
    cut = default_threshold(standard, known, weights[chosen], prevalence, trust)
    return float(to_score(np.array(cut)))


def _why_nobody(held_out: People) -> str | None:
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


def _evidence(people: People, beyond: Sequence[Match]) -> float:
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
