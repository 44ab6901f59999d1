"""How many are diseased, from held-out scores; or, where the data can't say, a range.

This is not the prior used in training, which rests on a handful of anchors and only has to be
good enough to train with.
"""

import numpy as np
from scipy.special import expit

from adpu.evaluate.summary import Prevalence
from adpu.learn.priors.bbe import best_bin_share, share_at_least
from adpu.learn.priors.mixture import Mixture

SEPARATION_NEEDED = 2.75  # between the components' means, in pooled standard deviations
AGREEMENT_NEEDED = 0.1  # between the mixture's prevalence and BBE's
DIAGNOSED_NEEDED = 10
_RESAMPLES = 300
_EM_STEPS = 60
_DIAGNOSED_SHARES_ABOVE_CUT = (0.5, 0.8, 0.95)

_ASSUMPTIONS = {
    "identified": "The diagnosed are a random draw from the diseased, as declared.",
    "random": (
        "The low end counts the diagnosed alone. The high end assumes that the diagnosed are a "
        "random draw from the diseased, as declared."
    ),
    "none": (
        "The low end counts the diagnosed alone. Nothing in the scans bounds the high end, since "
        "undiagnosed cases may look unlike the diagnosed."
    ),
}


def estimate_prevalence(
    standard: np.ndarray,
    diagnosed: np.ndarray,
    at_random: bool,
    diagnosed_share: float | None = None,
    doubts: tuple[str, ...] = (),
) -> Prevalence:
    """`standard` holds held-out standardised scores. `diagnosed_share` is the whole cohort's,
    where only a part of it was held out. Any of `doubts` rules identification out."""
    known = float(diagnosed.mean()) if diagnosed_share is None else diagnosed_share
    labelled, unlabelled = standard[diagnosed], standard[~diagnosed]

    def overall(share_of_undiagnosed: float) -> float:
        return known + (1 - known) * min(1.0, share_of_undiagnosed)

    why_not = list(doubts)
    if not at_random:
        why_not.append("the diagnosed were not declared a random draw (--diagnosed-at-random)")
    mixture = separation = cross_check = None
    if min(len(labelled), len(unlabelled)) < DIAGNOSED_NEEDED or np.ptp(standard) == 0:
        why_not.append(f"fewer than {DIAGNOSED_NEEDED} diagnosed or undiagnosed were held out")
    else:
        fitted = _fit_tied_mixture(standard, diagnosed, np.ones((1, len(standard))))
        mixture = Mixture(*fitted[:, 0].tolist())
        upper = mixture.upper_weight
        pooled_sd = np.sqrt((1 - upper) * mixture.lower_sd**2 + upper * mixture.upper_sd**2)
        separation = float((mixture.upper_mean - mixture.lower_mean) / pooled_sd)
        cross_check = overall(best_bin_share(labelled, unlabelled))
        if separation < SEPARATION_NEEDED:
            why_not.append(
                f"the groups' scores overlap (separation {separation:.2f}, "
                f"and {SEPARATION_NEEDED:g} is needed)"
            )
        if abs(overall(mixture.upper_weight) - cross_check) > AGREEMENT_NEEDED:
            why_not.append("the mixture and its cross-check (BBE) disagree")

    high_if_random = 1.0 if doubts else overall(_upper_limit(labelled, unlabelled))
    estimate, low, high = None, known, high_if_random if at_random else 1.0
    assumption = _ASSUMPTIONS["random" if at_random and not doubts else "none"]
    if mixture and not why_not:
        estimate, assumption = overall(mixture.upper_weight), _ASSUMPTIONS["identified"]
        low, high = _interval(standard, diagnosed, estimate, known)
    return Prevalence(
        estimate=estimate,
        low=low,
        high=high,
        identified=estimate is not None,
        assumption=assumption,
        why_not=why_not,
        high_if_random=high_if_random,
        cross_check=cross_check,
        separation=separation,
        mixture=mixture,
    )


def _fit_tied_mixture(scores: np.ndarray, diagnosed: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """EM with the diagnosed tied to the upper component: `Mixture`'s fields, per resample.

    Left free, two Gaussians cut any single hump in half and call that the prevalence.
    """
    floor = 1e-3 * scores.var()
    upper = np.broadcast_to(diagnosed | (scores > np.median(scores[diagnosed])), drawn.shape) * 1.0

    def component(share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weight = drawn * share + 1e-12
        weight /= weight.sum(axis=1, keepdims=True)
        mean = (weight * scores).sum(axis=1, keepdims=True)
        return mean, np.sqrt((weight * (scores - mean) ** 2).sum(axis=1, keepdims=True) + floor)

    undiagnosed = drawn * ~diagnosed
    undiagnosed = undiagnosed / undiagnosed.sum(axis=1, keepdims=True)
    for _ in range(_EM_STEPS):
        share = (undiagnosed * upper).sum(axis=1, keepdims=True).clip(1e-4, 1 - 1e-4)
        (low_mean, low_sd), (high_mean, high_sd) = component(1 - upper), component(upper)
        # Outside the means the wider component would win on both sides, so the odds stop there.
        inside = np.clip(scores, low_mean - low_sd, high_mean + high_sd)
        odds = np.log(share / (1 - share) * low_sd / high_sd)
        odds = (
            odds + (((inside - low_mean) / low_sd) ** 2 - ((inside - high_mean) / high_sd) ** 2) / 2
        )
        upper = np.where(diagnosed, 1.0, expit(odds))
    return np.hstack([share, low_mean, high_mean, low_sd, high_sd]).T


def _interval(
    scores: np.ndarray, diagnosed: np.ndarray, estimate: float, known: float
) -> tuple[float, float]:
    generator, people = np.random.default_rng(0), len(scores)
    drawn = generator.multinomial(people, np.full(people, 1 / people), size=_RESAMPLES)
    drawn = drawn[(drawn[:, diagnosed].any(axis=1)) & (drawn[:, ~diagnosed].any(axis=1))]
    labelled = known + drawn[:, diagnosed].sum(axis=1) / people - diagnosed.mean()
    shares = labelled + (1 - labelled) * _fit_tied_mixture(scores, diagnosed, drawn)[0]
    low, high = np.quantile(shares, [0.025, 0.975])
    return float(np.clip(low, known, estimate)), float(np.clip(high, estimate, 1))


def _upper_limit(labelled: np.ndarray, unlabelled: np.ndarray) -> float:
    """A 95% upper limit on the diseased share κ of the undiagnosed, if diagnosis is at random.

    Above any cut, q_U ≥ κ·q_L whatever the healthy do. Three cuts share the 5% between them.
    """
    if not len(labelled) or not len(unlabelled):
        return 1.0
    above = np.ceil(np.array(_DIAGNOSED_SHARES_ABOVE_CUT) * len(labelled))
    cuts = np.sort(labelled)[::-1][above.astype(int) - 1]
    hits = share_at_least(unlabelled, cuts) * len(unlabelled)
    generator, size = np.random.default_rng(0), (20_000, len(cuts))
    top_labelled = generator.beta(above, len(labelled) - above + 1, size)
    top_unlabelled = generator.beta(hits + 1, np.maximum(len(unlabelled) - hits, 1e-9), size)
    limits = np.quantile(top_unlabelled / top_labelled, 1 - 0.05 / len(cuts), axis=0)
    return float(min(1.0, limits.min()))
