"""Which of the undiagnosed to draw for chart review: a stratified sample, rich in high scores."""

from dataclasses import dataclass, replace

import numpy as np

from adpu.errors import UserError
from adpu.score.people import People, in_age_range, waiting

SMALLEST_SAMPLE = 8
_LEAST_FOR_THE_FLAGGED = 0.4  # of the charts, for the positive predictive value
_FEWEST_IN_A_STRATUM = 2


@dataclass(frozen=True)
class Stratum:
    flagged: bool  # when it was drawn
    size: int
    sampled: tuple[str, ...]
    members: tuple[str, ...] = ()


@dataclass(frozen=True)
class AuditDesign:
    strata: tuple[Stratum, ...]  # from the lowest scores to the highest
    order: tuple[str, ...]  # shuffled, so that a place in the list says nothing of the score
    diagnosed: int
    others: int  # the confirmed healthy, who need no review
    rounds: tuple[int, ...] = ()  # how many charts each drew
    in_age_range: bool = False  # earlier releases drew from, and counted, people of every age

    @property
    def undiagnosed(self) -> int:
        return sum(stratum.size for stratum in self.strata)


def audit_pool(people: People, any_age: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """List the IDs that can be drawn, from the lowest score up, and whether each is flagged."""
    listed = waiting(people).to_numpy() & (in_age_range(people) | any_age)
    names, scores, flagged = (
        people[one].to_numpy()[listed] for one in ("participant", "score", "flagged")
    )
    order = np.lexsort((names.astype(str), scores))
    return names[order], flagged[order]


def stratify(people: People) -> AuditDesign:
    """Make four bands: the unflagged, cut at their top third, and the flagged, halved."""
    people = people[in_age_range(people)]
    (pool, flags), strata = audit_pool(people), []
    for flagged, lower_share in ((False, 2 / 3), (True, 1 / 2)):
        names = pool[flags == flagged].tolist()
        cut = int(lower_share * len(names))
        parts = names[:cut], names[cut:]
        strata += [Stratum(flagged, len(part), (), tuple(part)) for part in parts if part]
    diagnosed = int(people.diagnosed.sum())
    others = len(people) - len(pool) - diagnosed
    return AuditDesign(tuple(strata), (), diagnosed, others, in_age_range=True)


def draw_round(design: AuditDesign, size: int, seed: int) -> AuditDesign:
    """Draw `size` more charts. Earlier answers have no say in where they come from."""
    left = design.undiagnosed - len(design.order)
    smallest = 1 if design.order else min(SMALLEST_SAMPLE, left)
    if not left:
        raise UserError("No undiagnosed person of the diagnosed's ages is left to draw.")
    if not smallest <= size <= left:
        raise UserError(
            f"An audit of {size} people can't be drawn from {left} undiagnosed of the diagnosed's "
            f"ages. Give {'--more' if design.order else '--size'} from {smallest} to {left}."
        )
    generator, strata, drawn = np.random.default_rng([seed, len(design.order)]), [], []
    for stratum, count in zip(design.strata, allocate(design, size), strict=True):
        taken = set(stratum.sampled)
        free = [name for name in stratum.members if name not in taken]
        new = [free[index] for index in generator.choice(len(free), count, replace=False)]
        strata.append(replace(stratum, sampled=(*stratum.sampled, *new)))
        drawn += new
    order = (*design.order, *generator.permutation(drawn).tolist())
    return replace(design, strata=tuple(strata), order=order, rounds=(*design.rounds, size))


def allocate(design: AuditDesign, size: int) -> np.ndarray:
    """Share out `size` more charts by Neyman's allocation, for a risk of 1 / worklist place."""
    sizes = np.array([stratum.size for stratum in design.strata])
    flagged = np.array([stratum.flagged for stratum in design.strata])
    wanted = sizes / np.sqrt(sizes.sum() - sizes.cumsum() + sizes / 2)
    if flagged.any() and not flagged.all():
        odds = _LEAST_FOR_THE_FLAGGED / (1 - _LEAST_FOR_THE_FLAGGED)
        wanted[flagged] *= max(1.0, odds * wanted[~flagged].sum() / wanted[flagged].sum())
    places = [np.arange(len(one.sampled), one.size)[:size] for one in design.strata]
    owner = np.repeat(np.arange(len(sizes)), [len(one) for one in places])
    place = np.concatenate(places)
    turn = np.where(place < _FEWEST_IN_A_STRATUM, place - 2.0, (place + 0.5) / wanted[owner])
    return np.bincount(owner[np.argsort(turn, kind="stable")[:size]], minlength=len(sizes))
