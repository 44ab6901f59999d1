"""Shares of people flagged, with intervals from a bootstrap that redraws the threshold."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from adpu.evaluate.estimates import Detection, Estimate, OperatingPoint, StageRate
from adpu.evaluate.intervals import difference, wilson_limits
from adpu.evaluate.operating_point import RESAMPLES, threshold_of
from adpu.score.people import People, in_age_range, rated


@dataclass(frozen=True)
class Flags:
    """Who is flagged in the cohort (column 0) and in each bootstrap resample of its people.

    A group of people is given as a boolean Series over any part of `people`.
    """

    people: People
    drawn: np.ndarray  # people × samples: how often each is in it
    flagged: np.ndarray  # the same, where they are flagged
    redrawn: bool  # whether the threshold moves between samples

    @classmethod
    def bootstrap(cls, people: People, point: OperatingPoint | None = None) -> "Flags":
        """Resample the people, and apply the `point`'s rule to each resample, if they set it."""
        point = point if point and point.threshold_range else None
        generator, size = np.random.default_rng(0), len(people)
        drawn = np.ones((1 + RESAMPLES, size), np.uint8)
        flagged = drawn * people.flagged.to_numpy(bool)
        scores = np.where(in_age_range(people), people.score, -np.inf)
        numbers = people.select_dtypes([bool, "number"])  # text is slow to resample
        for sample in range(1, 1 + RESAMPLES):
            rows = generator.integers(size, size=size)
            drawn[sample] = np.bincount(rows, minlength=size)
            if point:
                flagged[sample] = scores >= threshold_of(numbers.take(rows), point)
        return cls(people, drawn.T.copy(), (drawn * flagged).T.copy(), point is not None)

    def counts(self, group: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Count a group's flagged people, and all of them, in each sample."""
        rows = self._rows(group)
        return self.flagged[rows].sum(axis=0, dtype=int), self.drawn[rows].sum(axis=0, dtype=int)

    def rate(self, group: pd.Series) -> Estimate | None:
        return self.share(*self.counts(group))

    def share(self, hits: np.ndarray, totals: np.ndarray) -> Estimate | None:
        """Divide two counts, with Wilson's interval at the size that the bootstrap implies.

        As in Korn and Graubard (1998), that size is at most the true one. A rule such as --recall
        pins a rate in every resample, but not in the next people whom its threshold meets.
        """
        if not (n := int(totals[0])):
            return None
        shares, size = hits[totals > 0] / totals[totals > 0], float(n)
        if self.redrawn and (variance := shares.var()):
            size = min(size, shares.mean() * (1 - shares.mean()) / variance)
        low, high = wilson_limits(shares[0], size)
        return Estimate(value=shares[0], low=low, high=high, n=n)

    def at_cost(self, scores: pd.Series, negatives: pd.Series, allowed: np.ndarray) -> "Flags":
        """Flag all that `scores` can in each sample, for `allowed` of the `negatives`."""
        own = scores.reindex(self.people.index).where(in_age_range(self.people))
        values, rows = own.fillna(-np.inf).to_numpy(), self._rows(negatives)
        rows = rows[np.argsort(-values[rows])]
        within = (self.drawn[rows].cumsum(axis=0, dtype=np.int32) <= allowed).sum(axis=0)
        cuts = np.append(values[rows], -np.inf)[within]
        return replace(self, flagged=self.drawn * (values[:, None] > cuts), redrawn=True)

    def fixed(self, flagged: pd.Series) -> "Flags":
        """Put another method's flags on the same people."""
        own = flagged.reindex(self.people.index, fill_value=False).to_numpy(bool)
        return replace(self, flagged=self.drawn * own[:, None], redrawn=False)

    def _rows(self, group: pd.Series) -> np.ndarray:
        return self.people.index.get_indexer(group.index[group.to_numpy(bool)])


def detection(ours: Flags, theirs: Flags, cases: pd.Series) -> Detection:
    """Compare the shares of `cases` that two methods flag."""
    (first, totals), (second, _) = ours.counts(cases), theirs.counts(cases)
    network, rival, advantage = ours.share(first, totals), theirs.share(second, totals), None
    if network and rival:
        shares = np.array([first, second])[:, totals > 0] / totals[totals > 0]
        correlation = np.corrcoef(shares)[0, 1] if np.ptp(shares, axis=1).all() else 0.0
        advantage = difference(network, rival, correlation)
    return Detection(n=totals[0], network=network, rival=rival, advantage=advantage)


def classification_rates(flags: Flags, diseased: pd.Series) -> dict[str, Estimate]:
    """Give the rates that the reference labels allow."""
    (found, cases), (alarms, healthy) = flags.counts(diseased), flags.counts(~diseased)
    rates = {"specificity": flags.share(healthy - alarms, healthy)}
    if cases[0] and (overlap := flags.share(found, cases + alarms)):
        # That is Jaccard's index J, and F1 = 2J/(1 + J).
        f1 = {end: 2 * share / (1 + share) for end, share in overlap if end != "n"}
        rates |= {
            "accuracy": flags.share(found + healthy - alarms, cases + healthy),
            "sensitivity": flags.share(found, cases),
            "precision": flags.share(found, found + alarms),
            "f1": Estimate(**f1, n=len(diseased)),
        }
    return {name: estimate for name, estimate in rates.items() if estimate}


def stage_members(people: People) -> dict[str, pd.Series]:
    """Say who is in each stage, from the healthy to the most severe."""
    firsts = rated(people[~people.stage.duplicated()])
    order = np.lexsort((firsts.stage, firsts.stage_rank, firsts.reference != "healthy"))
    return {name: people.stage == name for name in firsts.stage.to_numpy()[order]}


def stage_rates(flags: Flags, people: People) -> dict[str, StageRate]:
    return {
        name: StageRate(
            n=found.n,
            detected=round(found.value * found.n),
            rate=found.value,
            low=found.low,
            high=found.high,
            healthy=people.reference[members.idxmax()] == "healthy",
        )
        for name, members in stage_members(people).items()
        if (found := flags.rate(members))
    }
