"""Joining the parts of a score: by what held-out people show, and by known anatomy while few do."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from adpu.cohort.brain_structures import region_of
from adpu.cohort.measurements import HEAD_SIZE
from adpu.errors import UserError
from adpu.learn.age_matching import Demographics
from adpu.score.norms import AgeCurve

# Beforehand, the diagnosed are expected one SD out on the anatomy, as surely as four cases show.
_EXPECTED_EFFECT, _EXPECTED_CASES = 1.0, 4
_WEIGHT_SD = 0.25  # how far a weight may be from what known anatomy says
# Beforehand: the network's weight beside the measure's 1, and its SD. Of the lobes, the measure
# says most of what there is to say.
_NETWORK_WEIGHTS = {"lobes": (0.0, _WEIGHT_SD), "brain": (0.25, 0.4)}
# Beforehand: each region's weight beside the image score's 1. Fluid grows, and the rest shrinks.
_REGION_WEIGHTS = {
    "medial temporal": -1.0,
    "cortex": -0.4,
    "other": -0.4,
    "temporal horn": 0.3,
    "fluid": 0.1,
}
MEASURED_HEAD_SIZE = "intracranial_ml"  # the segmenter's, for tables that give none
FEWEST_WITH_VOLUMES = 20  # undiagnosed people, to say what is usual


@dataclass(frozen=True)
class TrainingPeople:
    """A fold's training people within the age range."""

    demographics: Demographics
    diagnosed: np.ndarray
    weights: np.ndarray  # give the undiagnosed the ages, sexes and scanners of the diagnosed
    for_age: bool

    def __getitem__(self, chosen: np.ndarray) -> "TrainingPeople":
        parts = self.demographics[chosen], self.diagnosed[chosen], self.weights[chosen]
        return TrainingPeople(*parts, self.for_age)

    def norm_of(self, values: np.ndarray) -> AgeCurve:
        """Fit what is usual for an age, a sex and a scanner."""
        people, others = self.demographics, ~self.diagnosed
        curve = AgeCurve.fit(values[others], None)
        if self.for_age:
            ages = people.age[self.diagnosed] if self.diagnosed.any() else people.age
            curve = AgeCurve.fit(values[others], people[others], float(np.mean(ages)))
        return curve.with_scanners(values, people, self.diagnosed)

    def discriminant(self, parts: np.ndarray, expected: np.ndarray, sds: np.ndarray) -> np.ndarray:
        """Weigh the columns of `parts` as Fisher's discriminant does, and none below 0.

        Hidden cases shrink the diagnosed's difference from the rest but don't turn it, so no prior
        is needed. `expected` has the weights' proportions beforehand, and `sds` their errors.
        """
        theirs, cases = self.weights * ~self.diagnosed, int(self.diagnosed.sum())
        spread = np.atleast_2d(np.cov(parts.T, aweights=theirs)) + 0.02 * np.eye(len(expected))
        gaps = (parts[self.diagnosed] - np.average(parts, 0, theirs)).sum(axis=0)
        expected = expected / np.sqrt(expected @ spread @ expected)
        effect = (gaps @ expected + _EXPECTED_EFFECT * _EXPECTED_CASES) / (cases + _EXPECTED_CASES)
        count = cases / (1 + cases * (theirs @ theirs) / theirs.sum() ** 2)
        root = cholesky(count * spread + np.diag(sds**-2.0))
        target = count * gaps / max(cases, 1) + max(effect, 0) * expected / sds**2
        weights = nnls(root, solve_triangular(root.T, target, lower=True))[0]
        return weights if weights.any() else expected


@dataclass(frozen=True)
class FoldNorms:
    """Turns a fold's logits into a score for age and scanner, joined to the measure of atrophy."""

    network: AgeCurve
    anatomy: AgeCurve
    anatomy_weight: float
    age_range: tuple[float, float] | None  # None if age is not allowed for

    def weighed(
        self, logits: np.ndarray, atrophy: np.ndarray, people: TrainingPeople, sees: str = "lobes"
    ) -> "FoldNorms":
        """Set the weight. Each logit must be from a network that didn't train on that person."""
        network = self.network.standardise(logits, people.demographics)
        parts = np.column_stack([network, self.anatomy.standardise(atrophy, people.demographics)])
        expected, sd = _NETWORK_WEIGHTS[sees]
        weights = people.discriminant(parts, np.array([expected, 1.0]), np.full(2, sd))
        return replace(self, anatomy_weight=float(weights[1] / weights.sum()))

    def join(self, logits: np.ndarray, atrophy: np.ndarray, people: Demographics) -> np.ndarray:
        network = self.network.standardise(logits, people)
        return network + self.anatomy_weight * (self.anatomy.standardise(atrophy, people) - network)


@dataclass(frozen=True)
class VolumeNorm:
    """One of the user's columns, as a logarithm."""

    head_size_power: float
    curve: AgeCurve
    weight: float = 0.0

    def standardise(self, logs: pd.Series, head: np.ndarray, people: Demographics) -> np.ndarray:
        return self.curve.standardise(logs.to_numpy() - self.head_size_power * head, people)


@dataclass(frozen=True)
class VolumeNorms:
    """Joins the user's own volumes to the image score, and keeps that score's mean and spread."""

    columns: dict[str, VolumeNorm]
    head_column: str | None
    usual_head: float  # its logarithm
    image_weight: float = 1.0
    offset: float = 0.0

    @classmethod
    def fit(
        cls, volumes: pd.DataFrame, image: np.ndarray, people: TrainingPeople
    ) -> "VolumeNorms | None":
        """None if too few of the undiagnosed have volumes."""
        enough = volumes[~people.diagnosed].count() >= FEWEST_WITH_VOLUMES
        logs = np.log(volumes.loc[:, enough])
        head_columns = [name for name in (HEAD_SIZE, MEASURED_HEAD_SIZE) if name in logs]
        norms = cls({}, None, 0.0)
        if head_columns:
            norms = cls({}, head_columns[0], float(logs[head_columns[0]].median()))
        head, columns = norms._head(volumes), {}
        for name, values in logs.drop(columns=head_columns).items():
            has = np.isfinite(values.to_numpy() + head)
            own, sizes, theirs = values.to_numpy()[has], head[has], people[has]
            if (others := ~theirs.diagnosed).sum() >= FEWEST_WITH_VOLUMES:
                ages = np.nan_to_num(theirs.demographics.age)
                terms = np.column_stack([sizes, ages, np.ones(len(own))])
                power = float(np.linalg.lstsq(terms[others], own[others])[0][0])
                columns[str(name)] = VolumeNorm(power, theirs.norm_of(own - power * sizes))
        if not columns:
            return None
        parts, has = replace(norms, columns=columns)._parts(volumes, people.demographics)
        if (has & ~people.diagnosed).sum() < FEWEST_WITH_VOLUMES:
            return None
        regions = pd.Series([region_of(name) for name in columns])
        counts = np.r_[1, regions.map(regions.value_counts())]
        known = np.r_[1, regions.map(_REGION_WEIGHTS)]
        parts, people = np.column_stack([image, parts])[has] * np.sign(known), people[has]
        weights = people.discriminant(parts, np.abs(known) / counts, _WEIGHT_SD / np.sqrt(counts))
        before, after = parts[~people.diagnosed, 0], parts[~people.diagnosed] @ weights
        stretch = before.std() / after.std()
        first, *rest = (weights * stretch * np.sign(known)).tolist()
        weighted = {
            name: replace(one, weight=weight)
            for (name, one), weight in zip(columns.items(), rest, strict=True)
        }
        offset = float(before.mean() - stretch * after.mean())
        return replace(norms, columns=weighted, image_weight=first, offset=offset)

    def change(self, volumes: pd.DataFrame, image: np.ndarray, people: Demographics) -> np.ndarray:
        """Say how far the volumes move each standard score; NaN for those who lack them."""
        needed = [*self.columns, *filter(None, [self.head_column])]
        if missing := [name for name in needed if name not in volumes]:
            raise UserError(
                f"This run was trained with --measures, and needs the column '{missing[0]}'. "
                "Give --measures a table of these people's volumes, from the same tool."
            )
        parts, has = self._parts(volumes, people)
        joined = self.image_weight * image + parts @ [one.weight for one in self.columns.values()]
        return np.where(has, joined + self.offset - image, np.nan)

    def _head(self, volumes: pd.DataFrame) -> np.ndarray:
        if self.head_column is None:
            return np.zeros(len(volumes))
        return np.log(volumes[self.head_column].to_numpy()) - self.usual_head

    def _parts(self, volumes: pd.DataFrame, people: Demographics) -> tuple[np.ndarray, np.ndarray]:
        """Standard scores, a missing one being usual, and who has at least half of them."""
        head, logs = self._head(volumes), np.log(volumes)
        parts = np.column_stack(
            [one.standardise(logs[name], head, people) for name, one in self.columns.items()]
        )
        return np.nan_to_num(parts).clip(-5, 5), np.isfinite(parts).mean(axis=1) >= 0.5
