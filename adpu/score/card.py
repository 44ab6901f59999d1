"""What turns one fold's logits into standard scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from adpu.errors import UserError
from adpu.learn.cross_fit import Outcome
from adpu.score.joining import FoldNorms, TrainingPeople, VolumeNorms
from adpu.score.norms import FEWEST_ON_A_SCANNER, AgeCurve
from adpu.score.scale import ScoreScale, to_score
from adpu.score.threshold import default_threshold
from adpu.score.visits import Visits
from adpu.settings import Settings

_FEWEST_TO_RECENTRE = 30


def _training_people(outcome: Outcome, visits: Visits) -> tuple[np.ndarray, TrainingPeople]:
    matching, everyone = outcome.matching, visits.demographics[visits.index]
    age_range = matching.age_range if matching else None
    rows = visits.index[outcome.trained_on & ~everyone.not_within(age_range)]
    weights = matching.weights[rows] if matching else np.ones(len(rows))
    return rows, TrainingPeople(everyone[rows], visits.diagnosed[rows], weights, bool(age_range))


def _common(names: Sequence[str], people: int) -> tuple[str, ...]:
    """List the names that enough of a fold's training people have to count as tried."""
    enough = min(FEWEST_ON_A_SCANNER, people / 4)
    return tuple(sorted(name for name, count in Counter(names).items() if count >= enough))


def _held_out_logits(
    inner: Sequence[Outcome], visits: Visits, rows: np.ndarray
) -> np.ndarray | None:
    """Score each of these people by the model that left them out; None unless all have one."""
    logits = np.full(len(rows), np.nan)
    for outcome in inner:
        own, left_out = visits.means(outcome.item_logits)[rows], ~outcome.trained_on[rows]
        scale = ScoreScale.from_undiagnosed(own[~visits.diagnosed[rows]])
        logits[left_out] = scale.standardise(own[left_out])
    return None if np.isnan(logits).any() else logits


@dataclass(frozen=True)
class FoldCard:
    """What must be known of a fold's model besides its weights."""

    fold: int
    scale: ScoreScale
    threshold: float  # by the default rule, from its training people
    prior: float
    training_participants: tuple[str, ...]  # empty in an export
    preprocessing_version: int = 1
    norms: FoldNorms | None = None
    measure_curves: dict[str, AgeCurve] = field(default_factory=dict)  # the same in every fold
    volumes: VolumeNorms | None = None
    scan_kinds: tuple[str, ...] | None = None  # those that it trained on; None if not recorded
    scanners: tuple[str, ...] = ()  # as `Visits` names them

    @classmethod
    def fit(
        cls,
        fold: int,
        outcome: Outcome,
        inner: Sequence[Outcome],
        visits: Visits,
        settings: Settings,
    ) -> "FoldCard":
        """Fit the norms, the weights and the scale, from the fold's training people alone.

        The `inner` models, each of which left some of them out, say how far to trust the network.
        """
        training, matching = outcome.trained_on, outcome.matching
        age_range = matching.age_range if matching else None
        rows, people = _training_people(outcome, visits)
        values, atrophy = visits.means(outcome.item_logits)[rows], visits.atrophy[rows]
        norms, unseen = None, _held_out_logits(inner, visits, rows)
        fair = values
        if settings.match_age or settings.use_anatomy:
            network, anatomy = people.norm_of(values), people.norm_of(atrophy)
            norms = FoldNorms(network, anatomy, float(settings.use_anatomy), age_range)
            if unseen is not None:
                tested = replace(norms, network=people.norm_of(unseen))
                if settings.use_anatomy:
                    tested = tested.weighed(unseen, atrophy, people, settings.preprocess.sees)
                norms = replace(tested, network=network)
                fair = tested.join(unseen, atrophy, people.demographics)
            values = norms.join(values, atrophy, people.demographics)
        fair = values if unseen is None else fair
        scale = ScoreScale.from_undiagnosed(values[~people.diagnosed])
        standard = ScoreScale.from_undiagnosed(fair[~people.diagnosed]).standardise(fair)
        own = visits.volumes.iloc[rows]
        if volumes := VolumeNorms.fit(own, standard, people):
            standard = standard + np.nan_to_num(volumes.change(own, standard, people.demographics))
        prevalence = settings.prior and settings.prior * training.sum() / len(rows)
        cut = default_threshold(standard, people.diagnosed, people.weights, prevalence)
        return cls(
            fold,
            scale,
            float(to_score(np.array(cut))),
            outcome.prior,
            tuple(visits.samples[row].participant for row in visits.index[training].tolist()),
            settings.preprocess.version,
            norms,
            volumes=volumes,
            scan_kinds=_common([kind for row in rows for kind in visits.kinds[row]], len(rows)),
            scanners=_common([visits.scanners[row] for row in rows], len(rows)),
        )

    def for_network(self, outcome: Outcome, visits: Visits) -> "FoldCard":
        """Put another network, trained on the same people, in this one's place."""
        rows, people = _training_people(outcome, visits)
        values, norms = visits.means(outcome.item_logits)[rows], self.norms
        if norms:
            norms = replace(norms, network=people.norm_of(values))
            values = norms.join(values, visits.atrophy[rows], people.demographics)
        scale = ScoreScale.from_undiagnosed(values[~people.diagnosed])
        return replace(self, norms=norms, scale=scale)

    def standardise(self, item_logits: np.ndarray, visits: Visits) -> np.ndarray:
        """Score each item. A visit's standard score is the mean of its items'."""
        standard = self._from_images(item_logits, visits)
        # All of a person's visits move alike, so that the volumes of one don't look like a change.
        moves = np.nan_to_num(self._moves(standard, visits))
        return standard + moves[visits.owner[visits.of_item]]

    def parts(self, item_logits: np.ndarray, visits: Visits) -> dict[str, np.ndarray]:
        """Give each participant's standard score by each part alone, under its column's name."""
        parts, people = {}, visits.demographics
        if self.norms:
            parts["network_score"] = self.norms.network.standardise(
                visits.means(item_logits), people
            )
        if self.norms and visits.is_coronal:
            parts["medial_temporal_score"] = self.norms.anatomy.standardise(visits.atrophy, people)
        if self.volumes:
            parts["image_score"] = visits.means(self._from_images(item_logits, visits))
        return {name: part[visits.index] for name, part in parts.items()}

    def outside_age_range(self, visits: Visits) -> np.ndarray:
        age_range = self.norms.age_range if self.norms else None
        return visits.demographics[visits.index].not_within(age_range)

    def recentred(self, item_logits: np.ndarray, visits: Visits) -> "FoldCard":
        """Give each part of the image score, and their sum, a mean of 0 and an SD of 1 here.

        No label is used, so the result can be validated on the same people.
        """
        rows = visits.index[~self.outside_age_range(visits)]
        if len(rows) < _FEWEST_TO_RECENTRE:
            raise UserError(
                f"--recentre needs {_FEWEST_TO_RECENTRE} people near the ages that the run was "
                f"trained on, and there are {len(rows)}. Add scans, or leave the option out."
            )
        values, people = visits.means(item_logits)[rows], visits.demographics[rows]
        if norms := self.norms:
            network = norms.network.recentred(values, people)
            anatomy = norms.anatomy.recentred(visits.atrophy[rows], people)
            norms = replace(norms, network=network, anatomy=anatomy)
            values = norms.join(values, visits.atrophy[rows], people)
        scale = ScoreScale.from_undiagnosed(values)
        curves = visits.measure_curves(np.zeros(len(visits.index), bool))
        card = replace(self, norms=norms, scale=scale, measure_curves=curves)
        if self.volumes:
            moves = card._moves(card._from_images(item_logits, visits), visits)[rows]
            offset = self.volumes.offset - np.nansum(moves) / max(np.isfinite(moves).sum(), 1)
            card = replace(card, volumes=replace(self.volumes, offset=float(offset)))
        return card

    def _from_images(self, item_logits: np.ndarray, visits: Visits) -> np.ndarray:
        if self.norms:
            atrophy, people = visits.atrophy[visits.of_item], visits.demographics[visits.of_item]
            item_logits = self.norms.join(item_logits, atrophy, people)
        return self.scale.standardise(item_logits)

    def _moves(self, item_standard: np.ndarray, visits: Visits) -> np.ndarray:
        if not self.volumes:
            return np.zeros(len(visits.index))
        image, people = visits.means(item_standard)[visits.index], visits.demographics[visits.index]
        return self.volumes.change(visits.volumes, image, people)
