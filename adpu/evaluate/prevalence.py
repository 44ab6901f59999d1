"""How many are diseased, from held-out scores; or, where the data can't say, a range."""

import numpy as np

from adpu.evaluate.estimates import Estimate, Record
from adpu.learn.priors.scores import Mixture, best_bin_share
from adpu.score.people import People, in_age_range, tested, waiting, without_unblinded
from adpu.score.prevalence import DIAGNOSED_NEEDED, diseased_share
from adpu.score.scale import to_standard
from adpu.score.threshold import cut_for_count
from adpu.settings import Settings

SEEN_IN_TRAINING = "the tested people were, or may have been, seen in training"
_WIDEST_IDENTIFIED = 0.3
_AT_RANDOM = "The diagnosed are a random draw from the diseased, as declared."
_OTHER_AGES = " People of other ages count as healthy at the low end, and as diseased at the high."
_NO_ASSUMPTION = (
    "The low end counts the diagnosed alone. Nothing in the scans bounds the high end, since "
    "undiagnosed cases may look unlike the diagnosed."
)


class Span(Record):
    estimate: float | None  # None unless identified
    low: float
    high: float


class AssumedPrevalence(Record):
    prevalence: float
    threshold: float
    undiagnosed_flagged: int


class Prior(Span):
    """Shares of the whole cohort, the diagnosed included."""

    identified: bool
    assumption: str
    why_not: list[str]
    in_age_range: Estimate | None = None  # the share among people of the diagnosed's ages
    high_if_random: float
    cross_check: float | None  # BBE, which overlap inflates
    separation: float | None = None  # this and the next: release 0.1's two bell curves
    mixture: Mixture | None = None
    n: int
    undiagnosed_cases: Span
    flagged_across_range: list[AssumedPrevalence]
    used_in_training: float | None  # the first release's predictions didn't record it
    used_by_fold: list[float]
    given: float | None


def prevalence_doubts(people: People, settings: Settings) -> tuple[str, ...]:
    """List what keeps this run's scores from saying how many are diseased."""
    doubts = {
        SEEN_IN_TRAINING: not tested(people).held_out.all(),
        "the labels were shuffled": settings.shuffle_labels,
        "reviewers' verdicts were counted as diagnoses": settings.labels.verdicts_as_diagnosed,
    }
    return tuple(doubt for doubt, applies in doubts.items() if applies)


def prior_summary(
    people: People,
    used: list[float],
    given: float | None,
    at_random: bool,
    doubts: tuple[str, ...],
) -> Prior:
    """Count the diseased. `used` has each fold's prior, and any `doubts` rule an estimate out."""
    people = without_unblinded(people)
    inside, unknown, known = in_age_range(people), waiting(people), people.diagnosed.mean()
    peers = tested(people[inside & (unknown | people.diagnosed)])
    standard, diagnosed = to_standard(peers.score.to_numpy()), peers.diagnosed.to_numpy()
    why_not, found, cross_check = list(doubts), None, None
    if min(diagnosed.sum(), (~diagnosed).sum()) < DIAGNOSED_NEEDED:
        why_not.append(f"fewer than {DIAGNOSED_NEEDED} diagnosed or undiagnosed were held out")
    low, high = known, known + unknown.mean()
    high_if_random, assumption, estimate = high, _NO_ASSUMPTION, None
    if not why_not:
        share = diseased_share(standard, diagnosed)
        possible = (inside & (unknown | people.diagnosed)).mean()
        ends = np.array([share.value, share.low, share.high]) * possible
        elsewhere, open_elsewhere = ((one & ~inside).mean() for one in (people.diagnosed, unknown))
        high_if_random = ends[2] + elsewhere + open_elsewhere
        best_bin = best_bin_share(standard[diagnosed], standard[~diagnosed])
        cross_check = known + best_bin * (unknown & inside).mean()
        if at_random:
            value, least, most = ends / inside.mean()
            found = Estimate(value=value, low=least, high=most, n=inside.sum())
            low, high = ends[1] + elsewhere, high_if_random
            assumption = _AT_RANDOM + _OTHER_AGES * bool(open_elsewhere)
            if open_elsewhere:
                why_not.append("some undiagnosed people are far from the ages of the diagnosed")
            if share.high - share.low > _WIDEST_IDENTIFIED:
                why_not.append("the groups' scores overlap too much for so few people")
            estimate = None if why_not else ends[0] + elsewhere
    if not at_random:
        why_not.append("the diagnosed were not declared a random draw (--diagnosed-at-random)")
    span = {"estimate": estimate, "low": low, "high": high}
    cases = {
        name: None if end is None else max(0.0, round((end - known) * len(people), 9))
        for name, end in span.items()
    }
    return Prior(
        **span,
        identified=estimate is not None,
        assumption=assumption,
        why_not=why_not,
        in_age_range=found,
        high_if_random=high_if_random,
        cross_check=cross_check,
        separation=None,
        mixture=None,
        n=len(tested(people)),
        undiagnosed_cases=Span(**cases),
        flagged_across_range=_flagged_across(tested(people), known, low, high),
        used_in_training=np.mean(used),
        used_by_fold=used,
        given=given,
    )


def _flagged_across(
    held_out: People, known: float, low: float, high: float
) -> list[AssumedPrevalence]:
    listed, rows = held_out.score[waiting(held_out) & in_age_range(held_out)].to_numpy(), []
    for prevalence in np.linspace(low, high, 5).tolist() if len(listed) else []:
        threshold = cut_for_count(max(0, round((prevalence - known) * len(held_out))), listed)
        flagged = int((listed >= threshold).sum())
        rows.append(
            AssumedPrevalence(
                prevalence=prevalence, threshold=threshold, undiagnosed_flagged=flagged
            )
        )
    return rows
