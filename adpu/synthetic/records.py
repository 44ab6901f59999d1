"""What a hospital's records would hold of a synthetic person: scans, codes, and how they end."""

import datetime
import math
from dataclasses import dataclass, replace

import numpy as np

from adpu.synthetic.people import Person, stage_at

AS_OF = datetime.date(2019, 12, 31)  # on this date, each person's `diagnosed` is the truth
RECORDS_END = datetime.date(2025, 12, 31)
PROGRESSION = 0.25  # severity gained in a year

_YEAR = datetime.timedelta(365.25)
_RETURN_SHARE = 0.25  # of scans that another follows
_EARLIER_SHARE = 0.15  # of the diagnosed, who were also scanned years before
_YEARS_UNTIL_LOST = 30  # on average, by moving away
_OTHER_CODES = {"frontal_atrophy": "G31.09", "hydrocephalus": "G91.2"}
_UNRELATED_CODES = ("I10", "E11.9", "G43.909", "R42", "M54.5")


@dataclass(frozen=True)
class History:
    born: datetime.date
    visits: dict[datetime.date, Person]  # in order, each as they were on that day
    codes: list[tuple[datetime.date, str]]  # ICD-10-CM
    diagnosed_on: datetime.date | None
    end: datetime.date  # of follow-up
    died: bool


def draw_history(person: Person) -> History:
    """`person` is as they were at a scan in the two years before AS_OF. Years count from it."""
    random = np.random.default_rng([person.seed, 0])
    scanned = AS_OF - random.uniform(0, 2) * _YEAR
    onset = -person.severity / PROGRESSION if person.diseased else _years_to_onset(person, random)
    if person.diagnosed:
        diagnosis = min(random.uniform(-1, 0.4), (AS_OF - scanned) / _YEAR)
    else:
        earliest = max(onset, (AS_OF - scanned).days / _YEAR.days + 0.01)
        diagnosis = earliest + _years_to_diagnosis(PROGRESSION * (earliest - onset), random)
    # The risk of dying doubles every seven years, and with the disease.
    death = _years_until(0.025 * (1 + person.diseased) * 2 ** ((person.age - 75) / 7), 7, random)
    lost = min(random.exponential(_YEARS_UNTIL_LOST), (RECORDS_END - scanned) / _YEAR)
    end = max(min(death, lost), diagnosis if person.diagnosed else 0)

    times = [0.0]
    if person.diagnosed and random.random() < _EARLIER_SHARE:
        times.insert(0, -random.uniform(2, 3))
    while random.random() < _RETURN_SHARE and (time := times[-1] + random.uniform(0.7, 2)) < end:
        times.append(time)
    visits = {}
    for number, time in enumerate(times, start=1):
        severity = max(0.0, PROGRESSION * (time - onset))
        visits[scanned + time * _YEAR] = replace(
            person,
            visit=number,
            age=person.age + time,
            severity=severity,
            stage=stage_at(severity),
            diagnosed=diagnosis <= time + 0.4,
        )

    coded = [(random.uniform(-3, end), str(code)) for code in random.choice(_UNRELATED_CODES, 2)]
    coded += [(diagnosis + years, "G30.1") for years in (0, 0.5, 1.5)]  # billed again and again
    if person.age >= 60 and random.random() < (0.4 if person.diseased else 0.08):
        coded.append((min(0, diagnosis) - random.uniform(0, 1), "G31.84"))
    if person.other_disease != "none":
        coded.append((-random.uniform(0, 1), _OTHER_CODES[person.other_disease]))
    return History(
        born=scanned - (person.age + random.uniform(0.01, 0.99)) * _YEAR,
        visits=visits,
        codes=sorted((scanned + time * _YEAR, code) for time, code in coded if time <= end),
        diagnosed_on=scanned + diagnosis * _YEAR if diagnosis <= end else None,
        end=scanned + end * _YEAR,
        died=death < lost,
    )


def _years_to_onset(person: Person, random: np.random.Generator) -> float:
    """Some fall ill only after the scan, which so shows nothing of it."""
    return _years_until(0.015 * 2 ** ((person.age - 75) / 5), 5, random)


def _years_to_diagnosis(severity: float, random: np.random.Generator) -> float:
    """The yearly chance of being noticed is a tenth of the severity, which keeps rising."""
    return (
        math.sqrt(severity**2 + 20 * PROGRESSION * random.exponential()) - severity
    ) / PROGRESSION


def _years_until(hazard: float, doubling_years: float, random: np.random.Generator) -> float:
    growth = math.log(2) / doubling_years
    return math.log1p(growth * random.exponential() / hazard) / growth
