"""Pseudonyms: for every ID under the user's key, or by default for IDs that identify a patient."""

import hashlib
import hmac
import re
import secrets
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adpu.cohort.identity.ids import could_identify, id_key
from adpu.cohort.identity.matching import Roster, Subject
from adpu.cohort.identity.visits import Candidate, Stacks
from adpu.cohort.settings import Sources
from adpu.errors import UserError
from adpu.scans.dicom.patients import BIRTH_DATE_IN_ID, holds_birth_date

MIN_KEY_BYTES = 16
KEY_FILE = "pseudonym.key"  # the default key, beside the private index
# About one long number in 100,000 holds its owner's date of birth by chance.
_SHARE_BEYOND_CHANCE = 0.005


@dataclass(frozen=True)
class Pseudonyms:
    """HMAC-SHA256 of the ID under a secret: the same in every run with that key."""

    secret: bytes = field(repr=False)

    @classmethod
    def read(cls, key_file: Path, remedy: str = "") -> "Pseudonyms":
        remedy = remedy or f"Make one with: openssl rand -hex 32 > {key_file.name}"
        try:
            with key_file.open("rb") as file:
                secret = file.read(4096).strip()
        except OSError as error:
            raise UserError(
                f"Can't read the pseudonym key {key_file}: {error.strerror}. {remedy}"
            ) from error
        if len(secret) < MIN_KEY_BYTES:
            raise UserError(
                f"The pseudonym key {key_file} is under {MIN_KEY_BYTES} bytes, "
                f"so it could be guessed. {remedy}"
            )
        return cls(secret)

    @classmethod
    def from_scans(cls, fingerprints: Iterable[str]) -> "Pseudonyms":
        """Derive a key from the scans' content, which only those who hold every scan can repeat.

        Folds follow the names, so a random key would give one seed other results each time.
        """
        content = "".join(sorted(fingerprints)).encode() or secrets.token_bytes()
        return cls(hmac.new(content, b"pseudonym key", hashlib.sha256).hexdigest().encode())

    @property
    def check(self) -> str:
        """A digest that tells one key from another, and gives neither away."""
        return hmac.new(self.secret, b"key check", hashlib.sha256).hexdigest()

    def of(self, identifier: str) -> str:
        """The pseudonym, which is the same for every spelling of the ID."""
        digest = hmac.new(self.secret, id_key(identifier).encode(), hashlib.sha256)
        return "p-" + digest.hexdigest()[:12]


@dataclass(frozen=True)
class Names:
    """What each person is called in every output."""

    key: Pseudonyms
    by_person: dict[str, tuple[str, ...]]  # their name, then any other IDs of theirs
    replaced: dict[str, str] = field(repr=False)  # each pseudonym's ID

    def all_of(self, person: Subject) -> tuple[str, ...]:
        return self.by_person.get(person.key, ("",))

    def of(self, person: Subject) -> str:
        """Empty for someone with neither an ID nor a usable scan."""
        return self.all_of(person)[0]


def name_people(
    people: Sequence[Subject],
    candidates: Sequence[Candidate],
    stacks: Stacks,
    key: Pseudonyms | None,
    is_hidden: Callable[[str], bool],
) -> Names:
    """Name everyone by their ID, its pseudonym, or else their scan's content."""
    key = key or Pseudonyms.from_scans(stack.fingerprint for stack in stacks.values())
    # Namesakes are numbered in this order, which no label folder affects.
    ordered = sorted(candidates, key=lambda one: one.visits[0].entries[0].own_parts)
    contents = {c.person.key: stacks[c.visits[0].scan_names].fingerprint for c in ordered[::-1]}
    named, uses = Names(key, {}, {}), Counter[str]()
    for person in (*(one.person for one in ordered), *(one for one in people if one.identifier)):
        if person.key not in named.by_person:
            stated = person.identifier or f"unnamed-{contents[person.key][:10]}"
            name, *others = (key.of(i) if is_hidden(i) else i for i in (stated, *person.other_ids))
            uses[name] += 1
            unique = name if uses[name] == 1 else f"{name}-{uses[name]}"
            named.by_person[person.key] = unique, *others
            named.replaced.update({unique: stated} if name != stated else {})
    return named


def ids_to_hide(roster: Roster, sources: Sources) -> Callable[[str], bool]:
    """A test for the IDs to replace: all, or by default those that hold a name or a birth date.

    IDs of the same form count too: a national number holds the date where no header gives it.
    """
    if sources.pseudonym_key:
        return lambda _: True
    own = {text for one in roster.people for text in (one.identifier, *one.other_ids) if text}
    listed = (*(row.participant for row in roster.unmatched), *roster.verdicts, *sources.shown_ids)
    ids = own | set(filter(None, listed))
    found = could_identify(ids)
    for person in roster.people:
        births = {row.birth_date for row in person.all_rows if row.birth_date}
        noted = {e.scan.participant for e in person.entries if BIRTH_DATE_IN_ID in e.scan.notes}
        for text in filter(None, (person.identifier, *person.other_ids)):
            if text in noted or any(holds_birth_date(text, born) for born in births):
                found.add(text)
    found = found and _of_the_same_form(ids, found, _SHARE_BEYOND_CHANCE)
    if sources.default_key:  # that run knew more of them than these few headers may tell
        found |= own - _of_the_same_form({*own, *sources.shown_ids}, sources.shown_ids)
    return found.__contains__


def _of_the_same_form(
    ids: Collection[str], examples: Collection[str], share: float = 0
) -> set[str]:
    """The examples, and the IDs that differ from one only in digits and in uncommon words.

    A form counts if the examples are more than this `share` of its IDs.
    """
    word = re.compile(r"[^\W\d_]{2,}")
    uses = Counter(one for text in ids for one in word.findall(text))

    def form(text: str) -> str:
        plain = word.sub(lambda one: one[0] if uses[one[0]] > len(ids) / 2 > 1 else "*", text)
        return re.sub(r"\d", "0", plain)

    forms = {text: form(text) for text in ids}
    sizes, hits = Counter(forms.values()), Counter(map(form, examples))
    return {*examples, *(text for text, one in forms.items() if hits[one] > share * sizes[one])}
