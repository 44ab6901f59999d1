"""People inferred from pictures that carry no participant ID."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from adpu.cohort.chains import MAX_PICTURES, find_chains
from adpu.cohort.findings import Findings
from adpu.cohort.likeness import LENGTH, describe
from adpu.cohort.people import Entry, Person
from adpu.errors import UnusableScan, UserError
from adpu.scans.reading import read_picture
from adpu.scans.settings import ScanSettings

_HEAD_ABOVE = 0.1  # of the brightest pixel


@dataclass(frozen=True)
class Inference:
    """Names come from the pixels, so neither they nor the order depend on a file or folder name."""

    clear: tuple[Person, ...] = ()
    unclear: tuple[Person, ...] = ()  # chains that may be part of a person, or several people
    unusable: dict[str, str] = field(default_factory=dict)  # scan name to reason
    picture_names: dict[str, str] = field(default_factory=dict)  # scan name to an ID of its own


def infer_people(
    entries: Sequence[Entry],
    settings: ScanSettings,
    progress: Callable[[int, int], None] | None = None,
) -> Inference:
    if len(entries) > MAX_PICTURES:
        raise UserError(
            f"{len(entries):,} pictures have no participant ID, and people can be inferred for at "
            f"most {MAX_PICTURES:,}. Give a table of path and participant with --labels."
        )
    descriptions = np.zeros((len(entries), LENGTH), dtype=np.float32)
    areas = np.zeros(len(entries))
    digests, unusable = {}, {}
    for i, entry in enumerate(entries):
        try:
            picture = read_picture(entry.scan, settings)
            if picture.min() == picture.max():
                raise UnusableScan("the picture is blank")
            descriptions[i] = describe(picture)
            areas[i] = np.mean(picture > _HEAD_ABOVE * picture.max())
            digests[i] = hashlib.sha256(np.ascontiguousarray(picture).data).hexdigest()[:10]
        except UnusableScan as error:
            unusable[entry.scan.name] = str(error)
        if progress:
            progress(i + 1, len(entries))
    if not digests:
        return Inference(unusable=unusable)

    order = sorted(digests, key=lambda i: (digests[i], entries[i].own_parts))
    codes = dict(zip(order, _numbered([digests[i] for i in order]), strict=True))
    clear: list[Person] = []
    unclear: list[Person] = []
    for chain in find_chains(descriptions[order], areas[order]):
        members = [order[i] for i in chain.pictures]
        name = f"inferred-{min(codes[i] for i in members)}"
        own = tuple(replace(entries[i], position=n) for n, i in enumerate(members, 1))
        (clear if chain.clear else unclear).append(Person(name, name, own))
    names = {entries[i].scan.name: f"picture-{code}" for i, code in codes.items()}
    return Inference(tuple(clear), tuple(unclear), unusable, names)


def people_to_use(
    inference: Inference, findings: Findings, *, others_have_ids: bool, singly_allowed: bool
) -> tuple[list[Person], bool, dict[str, str]]:
    """The people to go on with, whether they really are people, and the pictures left out."""
    unclear = [entry for person in inference.unclear for entry in person.entries]
    pictures = len(inference.picture_names)
    if not unclear or (others_have_ids and not singly_allowed):
        if inference.clear:
            findings.notes.append(
                f"{pictures - len(unclear):,} pictures have no participant ID. Matching each slice "
                f"to the next sorted them into {len(inference.clear):,} people with no doubtful "
                "link, so these inferred participants are used."
            )
        reason = "no participant ID, and the images don't show whose it is"
        left_out = {entry.scan.name: reason for entry in unclear}
        return list(inference.clear), True, inference.unusable | left_out
    problem = (
        f"{pictures:,} pictures have no participant ID, and for {len(unclear):,} of them "
        "the images don't show whose they are"
    )
    if singly_allowed:
        findings.warnings.append(
            f"{problem}. People can't be told apart, so each picture stands alone: counts and "
            "intervals are of pictures, and anyone may be among both those trained on and scored."
        )
    else:
        findings.stop(
            f"{problem}. A slice is not a person: give a table of path and participant with "
            "--labels (adpu inspect drafts one), or follow train and test folders with "
            "--split given."
        )
    singles = [
        Person(name, name, (entry,), suspected_with=person.key)
        for person in (*inference.clear, *inference.unclear)
        for entry in person.entries
        for name in [inference.picture_names[entry.scan.name]]
    ]
    return singles, False, inference.unusable


def _numbered(names: Sequence[str]) -> list[str]:
    """Makes names unique: the second `a` becomes `a-2`."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return unique
