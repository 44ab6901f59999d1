"""Every interval that adpu gives for a simulated cohort, beside the truth that it should hold."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from adpu.evaluate.age import less_age
from adpu.evaluate.audit import audit_estimates
from adpu.evaluate.audit_design import AuditDesign, draw_round, stratify
from adpu.evaluate.cautions import headline_auc
from adpu.evaluate.estimates import Match
from adpu.evaluate.prevalence import prior_summary
from adpu.evaluate.probability import calibrate_on_prior
from adpu.evaluate.results import comparable_aucs, performance
from adpu.evaluate.rivals import RIVALS, compare_with_rivals
from adpu.evaluate.summary import Performance
from adpu.score.people import waiting
from adpu.score.scale import to_standard
from adpu.validation.coverage.cohorts import Regime, draw_cohort, flagged_cohort
from adpu.validation.coverage.columns import MeasuredPopulation, compare_with_volume
from adpu.validation.coverage.follow_up import FollowedPopulation, with_follow_up
from adpu.validation.coverage.reviewers import reviewers_kappas

_FEW_CASES = 3  # an audit that finds no more goes on to a second round


class Outcome(NamedTuple):
    path: str  # in summary.json
    value: float
    low: float
    high: float
    truth: float  # NaN: the method's own mean over the trials


class Population:
    """A cohort so large that its figures are the truth."""

    def __init__(self, regime: Regime, generator: np.random.Generator) -> None:
        # Pairs by age take longer, but a rare disease needs many people to have enough cases.
        most = 100_000 if regime.confounder == "age" and regime.prevalence > 0.02 else 300_000
        self.people = draw_cohort(regime, min(30_000 + 60 * regime.people, most), generator)
        self._for_age, found = regime.for_age, performance(self.people, for_age=regime.for_age)
        self._figures = {path: one["value"] for path, one in _intervals(found)}
        self.followed = FollowedPopulation(self.people, generator.spawn(1)[0])
        self.measured = MeasuredPopulation(self.people)
        self.kappas = reviewers_kappas(self.people, regime.effect, generator.spawn(1)[0])
        self._matched, self._sorted = cache(self._match), cache(self._sort)

    def truth(self, path: str, found: Performance) -> float | None:
        """None where this cohort's figure has no counterpart, such as another age subgroup."""
        parts = path.split(".")
        if found.later_diagnosis and parts[0] == "later_diagnosis":
            return self.followed.truth(parts[-1], found.later_diagnosis, parts[-2])
        if parts[0] == "other_diagnoses":
            return np.nan
        if "equal_false_alarms" in path:
            return self._detected(
                parts, found.rivals[parts[1]].at_equal_false_alarms.false_alarm_rate
            )
        if found.age_trend and parts[0] == "age_trend":
            people, trend = self.people, found.age_trend
            peers = (people.stage_rank == 0) & people.age.between(trend.youngest, trend.oldest)
            return np.corrcoef(people.age[peers], to_standard(people.score[peers]))[0, 1]
        if parts[-1] == "corrected_auc":
            return self._figures["metrics.auc"]
        if {"comparable", "among_undiagnosed"} & set(parts):
            matched_on = found.comparable.matched_on if found.comparable else []
            return self._matched(*matched_on).get(path)
        if ("auc" in parts[-1] and "metadata_only" not in parts) or "at_90" in path:
            return self._figures.get(path)
        return np.nan if path in self._figures or "precision" in path else None

    def _match(self, *on: Match) -> dict[str, float]:
        figures = {
            "comparable": comparable_aucs(self.people, on),
            "rivals": compare_with_rivals(self.people, on, self._for_age),
        }
        return {path: one["value"] for path, one in _intervals(figures)}

    def _detected(self, parts: list[str], false_alarms: float | None) -> float:
        def share(column: str) -> float:
            stage = parts[4] if parts[3] == "stages" else ""
            healthy, cases = self._sorted(
                column, RIVALS[parts[1]], "undiagnosed" in parts[2], stage
            )
            allowed = round((false_alarms or 0) * len(healthy))
            cut = healthy[-allowed] if allowed else np.inf
            return 1 - cases.searchsorted(cut) / len(cases) if allowed < len(healthy) else 1.0

        ours, theirs = share("score"), share(RIVALS[parts[1]])
        return {"network": ours, "rival": theirs, "advantage": ours - theirs}[parts[-1]]

    def _sort(self, column: str, rival: str, undiagnosed: bool, stage: str) -> list[np.ndarray]:
        people = self.people[self.people[rival].notna()]
        cases = people.stage == stage if stage else people.stage_rank > 0
        cases &= ~(people.diagnosed & undiagnosed)
        allowed_for = self._for_age and column == "tissue_score"
        scores = less_age(people, column) if allowed_for else people[column]
        scores = scores.mask(people.outside_age_range, -np.inf)
        return [np.sort(scores[group]) for group in (people.stage_rank == 0, cases)]


def run_trial(
    regime: Regime, population: Population | None, generator: np.random.Generator
) -> tuple[list[Outcome], dict[str, bool]]:
    """Its intervals, and what it claims. With no `population`, only the audit is run."""
    people, point = flagged_cohort(regime, generator)
    outcomes = list(_audits(regime, people, generator))
    if population is None:
        return outcomes, {}
    at_random = regime.diagnosis == "random"
    people = with_follow_up(people, generator.spawn(1)[0])
    found = performance(people, point, regime.prevalence if at_random else None, regime.for_age)
    for path, one in _intervals(found):
        truth = population.truth(path, found)
        by_rule = point.withheld and truth is not None and np.isnan(truth) and "auc" not in path
        if truth is not None and not by_rule:  # flagging nobody estimates nothing
            outcomes.append(Outcome(path, one["value"], one["low"], one["high"], truth))

    prior, share = prior_summary(people, [0.5], None, at_random, ()), (people.stage_rank > 0).mean()
    path = "prior.estimate" if prior.identified else "prior.range"
    outcomes.append(Outcome(path, np.nan, prior.low, prior.high, share))
    curve = calibrate_on_prior(people, regime.prevalence) if at_random else None
    if curve and curve.checked_against == "stage":
        top, others = curve.reliability[-1].observed, population.people
        cut = people.score[waiting(people) & ~people.outside_age_range].nlargest(top.n).min()
        above = waiting(others) & ~others.outside_age_range & (others.score >= cut)
        truth = np.mean(others.stage_rank[above] > 0)
        outcomes.append(Outcome("calibration", top.value, top.low, top.high, truth))

    if compared := compare_with_volume(people):
        for path, one in _intervals(compared):
            truth = population.measured.truth(path, compared)
            outcomes.append(
                Outcome(f"columns.{path}", one["value"], one["low"], one["high"], truth)
            )
    reviewed = people.head(min(len(people) // 6, regime.charts))
    for rating, own in reviewers_kappas(reviewed, regime.effect, generator.spawn(1)[0]).items():
        truth = population.kappas[rating].value
        outcomes.append(Outcome(f"kappa.{rating}", own.value, own.low, own.high, truth))
    if regime.effect:
        return outcomes, {}

    # Without stages, the people are judged by the very labels that the models learnt from.
    headline, both = (
        headline_auc(found),
        [compared, compare_with_volume(people.assign(reference=""))],
    )
    claims = {
        "Flags anybody": not point.withheld,
        "Beats chance": bool(headline and headline.low > 0.5),
        "Beats any rival": any(rival.beaten for rival in found.rivals.values()),
        "Adds to a column": any(
            one and one.p_value is not None and one.p_value < 0.05 for one in both
        ),
    }
    return outcomes, claims


def _audits(
    regime: Regime, people: pd.DataFrame, generator: np.random.Generator
) -> Iterator[Outcome]:
    """As drawn; after a second round that few cases prompted; and under other flags."""
    listed, diseased = waiting(people).to_numpy(), people.stage_rank.to_numpy() > 0
    charts, seed = min(regime.charts, int(listed.sum()) // 2), int(generator.integers(2**32))

    def outcomes(design: AuditDesign, table: pd.DataFrame) -> Iterator[Outcome]:
        answers = {name: "diseased" if diseased[int(name)] else "healthy" for name in design.order}
        cases, flagged = diseased[listed], table.flagged.to_numpy()[listed]
        truths = {
            "prevalence": (diseased.sum(), len(people)),
            "undiagnosed_cases": (cases.sum(), 1),
            "sensitivity": ((cases & flagged).sum(), cases.sum()),
            "positive_predictive_value": ((cases & flagged).sum(), flagged.sum()),
        }
        for name, one in audit_estimates(design, answers, table).estimates.items():
            unit = len(cases) if name == "undiagnosed_cases" else 1
            ends = one.value, one.low, one.high, np.divide(*truths[name])
            yield Outcome(name, *(end / unit for end in ends))

    design = draw_round(stratify(people), charts, seed)
    reflagged = people.assign(flagged=people.score > people.score[listed].quantile(0.8))
    found = {
        "audit": list(outcomes(design, people)),
        "reflagged": list(outcomes(design, reflagged)),
    }
    found["second round"] = found["audit"]
    if diseased[list(map(int, design.order))].sum() <= _FEW_CASES:
        found["second round"] = list(outcomes(draw_round(design, charts, seed), people))
    for kind, own in found.items():
        yield from (one._replace(path=f"{kind}.{one.path}") for one in own)


def _intervals(record: Any, path: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Found by their shape, so that a new figure can't stay out of the simulation."""
    fields = record if isinstance(record, dict) else getattr(record, "__dict__", {})
    if "low" in fields and "high" in fields:
        yield path, {"value": fields.get("rate"), **fields}
    else:
        for name, part in fields.items():
            yield from _intervals(part, f"{path}.{name}" if path else name)
