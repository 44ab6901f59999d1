"""Set every interval that adpu gives for a simulated cohort beside the truth it should hold."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from adpu.evaluate.added_value import compare_with_columns
from adpu.evaluate.agreement import kappa
from adpu.evaluate.audit import audit_estimates
from adpu.evaluate.audit_design import draw_round, stratify
from adpu.evaluate.estimates import OperatingPoint
from adpu.evaluate.operating_point import threshold_of
from adpu.evaluate.prevalence import prior_summary
from adpu.evaluate.probability import check_probabilities
from adpu.evaluate.results import performance
from adpu.score.people import People, in_age_range
from adpu.score.scale import to_standard
from adpu.validation.coverage.cohorts import Regime, draw_cohort

Figures = dict[str, dict[str, Any]]  # by path in summary.json: value, low, high and n
_CHARTS, _REVIEWED_TWICE = 60, 40


class Population:
    """A cohort so large that its figures are the truth, and with nobody lost to follow-up."""

    def __init__(self, regime: Regime, size: int, generator: np.random.Generator) -> None:
        self._regime, self._generator = regime, generator
        self._point = OperatingPoint(
            flag_top=regime.flag_top,
            recall=regime.recall,
            threshold=1,
            fold_thresholds=[],
            threshold_range=(0, 1),
            withheld=None,
        )
        usual = np.median([self._draw()[1] for _ in range(size // regime.people)])
        self._people = _flagged(draw_cohort(regime, size, generator, yearly_loss=1e-9), usual)
        self._truth, self._basis = self._figures(self._people, None, size)

    def trial(self) -> Iterator[dict[str, Any]]:
        """Draw a cohort, and yield each interval with its `truth`.

        A main rate has two: at the usual threshold of such cohorts, and at this cohort's own.
        """
        people, threshold = self._draw()
        figures, basis = self._figures(people, self._point, _REVIEWED_TWICE)
        for path, one in figures.items():
            same = [basis[name] == self._basis[name] for name in basis if re.search(name, path)]
            if path in self._truth and all(same):
                yield one | {"path": path, "truth": self._truth[path]["value"], "of": "usual"}
        for path, truth in _rates(self._people, threshold).items():
            yield figures[path] | {"path": path, "truth": truth, "of": "own"}
        yield from self._counts(people)

    def _draw(self) -> tuple[pd.DataFrame, float]:
        people = draw_cohort(self._regime, self._regime.people, self._generator)
        threshold = threshold_of(people, self._point)
        return _flagged(people, threshold), threshold

    def _figures(
        self, people: People, point: OperatingPoint | None, reviewed: int
    ) -> tuple[Figures, dict[str, object]]:
        """Give the figures, and whom they compare, by a pattern of the paths that it affects."""
        diseased, at_random = people.stage_rank.to_numpy() > 0, self._regime.diagnosis == "random"
        prevalence = (self._people.stage_rank > 0).mean() if at_random else None
        found, chance = performance(people, point, prevalence), expit(to_standard(people.score) - 1)
        volumes = pd.DataFrame({"x": -people.medial_temporal_score.to_numpy()}, people.participant)
        column = compare_with_columns(people, volumes)["x"]
        # Two reviewers see the stage through their own noise, and the second is the stricter.
        noise = self._generator.normal(size=(3, reviewed))
        seen = 3 * people.stage_rank.to_numpy()[:reviewed] + noise[0] + noise[1:] / 2 - [[0], [0.3]]
        grades = np.digitize(seen, [-0.3, 1, 2.2, 3.6]).T.tolist()
        more = {
            "column": column,
            "kappa": {str(ordered): kappa(grades, range(5), ordered) for ordered in (False, True)},
            "calibration": check_probabilities(chance.to_numpy(), diseased, np.ones(len(people))),
        }
        alike, trend, later = found.comparable, found.age_trend, found.later_diagnosis
        return dict(_intervals(dict(found) | more)), {
            "comparable|rivals.*among_undiagnosed": alike and alike.matched_on,
            "column": (column.matched_on, column.lower_is_diseased),
            "age_trend": trend and (trend.youngest, trend.oldest),
            "later_diagnosis": later and (later.matched_on, later.horizon_years),
        }

    def _counts(self, people: People) -> Iterator[dict[str, Any]]:
        """Yield the counts of the diseased, whose truth is this cohort's own."""
        design = draw_round(stratify(people), _CHARTS, int(self._generator.integers(2**32)))
        answers = dict(zip(people.participant, people.reference, strict=True))
        peers, at_random = people[in_age_range(people)], self._regime.diagnosis == "random"
        diseased, hidden = peers.stage_rank > 0, (peers.stage_rank > 0) & ~peers.diagnosed
        found = audit_estimates(design, answers, people).estimates
        truths = {
            "prevalence_in_age_range": diseased.mean(),
            "sensitivity": peers.flagged[hidden].mean(),
            "positive_predictive_value": hidden[peers.flagged & ~peers.diagnosed].mean(),
        }
        for name in truths.keys() & found.keys():
            yield dict(found[name]) | {
                "path": f"audit.{name}",
                "truth": truths[name],
                "of": "usual",
            }
        if prior := prior_summary(people, [0.5], None, at_random, ()).in_age_range:
            yield dict(prior) | {"path": "prior", "truth": diseased.mean(), "of": "usual"}


def _flagged(people: People, threshold: float) -> pd.DataFrame:
    return people.assign(flagged=(people.score >= threshold) & in_age_range(people))


def _rates(people: People, threshold: float) -> dict[str, float]:
    flagged = _flagged(people, threshold).flagged.to_numpy()
    diseased, diagnosed = people.stage_rank.to_numpy() > 0, people.diagnosed.to_numpy()
    return {
        "metrics_among_undiagnosed.sensitivity": flagged[diseased & ~diagnosed].mean(),
        "metrics_among_undiagnosed.specificity": 1 - flagged[~diseased].mean(),
        "without_reference.recall_on_diagnosed": flagged[diagnosed].mean(),
        "without_reference.share_of_undiagnosed_flagged": flagged[~diagnosed].mean(),
    }


def _intervals(record: Any, path: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Find intervals by their shape, so that a new figure can't stay out of the simulation."""
    fields = record if isinstance(record, dict) else getattr(record, "__dict__", {})
    if "low" in fields and "high" in fields:
        yield path, {"value": fields.get("rate"), **fields}
    else:
        for name, part in fields.items():
            yield from _intervals(part, f"{path}.{name}" if path else name)
