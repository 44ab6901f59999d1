"""Changes to the labels for method studies: hiding some diagnoses, or shuffling them all."""

from dataclasses import replace

import numpy as np

from adpu.cohort.participants import Cohort, Diagnosed
from adpu.cohort.settings import CohortSettings

_HIDING, _SHUFFLING = 1, 2  # each draws from a stream of its own


def apply_controls(cohort: Cohort, settings: CohortSettings) -> Cohort:
    """The people as training and evaluation should see them."""
    by_id = {person.id: person for person in cohort.participants}
    if settings.shuffle_labels:
        # Stages move with the diagnoses. Judged against true stages, a model of shuffled labels
        # follows atrophy one way or the other by luck, and lands far from chance.
        order = np.random.default_rng([settings.seed, _SHUFFLING]).permutation(len(by_id))
        people = list(by_id.values())
        by_id = {name: people[index] for name, index in zip(by_id, order, strict=True)}

    diagnosed = [name for name, person in by_id.items() if person.is_diagnosed]
    order = np.random.default_rng([settings.seed, _HIDING]).permutation(len(diagnosed))
    hidden = frozenset(
        diagnosed[index] for index in order[: round(settings.hide_diagnosed * len(diagnosed))]
    )
    changed = tuple(
        replace(
            person,
            diagnosed=Diagnosed.UNKNOWN if person.id in hidden else by_id[person.id].diagnosed,
            hidden=person.id in hidden,
            unblinded=by_id[person.id].unblinded,
            stage=by_id[person.id].stage,
            confirmed_healthy=by_id[person.id].confirmed_healthy,
            other_diagnoses=by_id[person.id].other_diagnoses,
            follow_up=by_id[person.id].follow_up,
        )
        for person in cohort.participants
    )
    return replace(cohort, participants=changed)
