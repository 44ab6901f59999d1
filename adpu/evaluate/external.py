"""What can be said of a trained run's scores at another site."""

import pandas as pd

from adpu.evaluate.estimates import OperatingPoint
from adpu.evaluate.prevalence import Prior, Span
from adpu.evaluate.results import performance, unvalidated
from adpu.evaluate.summary import Performance, Summary
from adpu.score.people import People, waiting


def site_performance(people: People, predicted: bool, for_age: bool) -> Performance:
    if predicted:
        return unvalidated(people, for_age)
    return performance(people.assign(fold=1), for_age=for_age)


def carried_point(trained: Summary) -> OperatingPoint:
    """The run's threshold, which at another site is fixed beforehand."""
    return OperatingPoint(
        flag_top=None,
        recall=None,
        threshold=trained.threshold,
        fold_thresholds=[trained.threshold],
        threshold_range=None,
        withheld=trained.operating_point.withheld if trained.operating_point else None,
    )


def unknown_prevalence(trained: Prior | None, people: People) -> Prior:
    """Only the bounds that counting gives."""
    share, possible = people.diagnosed.mean(), int(waiting(people).sum())
    return Prior(
        estimate=None,
        low=share,
        high=share + possible / len(people),
        identified=False,
        assumption="Anything from only the diagnosed to all who are not confirmed healthy.",
        why_not=["the model was trained on another cohort"],
        high_if_random=1.0,
        cross_check=None,
        separation=None,
        mixture=None,
        n=len(people),
        undiagnosed_cases=Span(estimate=None, low=0, high=possible),
        flagged_across_range=[],
        used_in_training=trained.used_in_training if trained else None,
        used_by_fold=trained.used_by_fold if trained else [],
        given=trained.given if trained else None,
    )


def without_flags_on_unusual(rows: pd.DataFrame, people: People) -> pd.DataFrame:
    """People, their scans or their visits. "Not flagged" would be read as reassurance."""
    unusual = rows.participant.isin(people.participant[people.unusual])
    return rows.assign(flagged=rows.flagged.astype("boolean").mask(unusual))
