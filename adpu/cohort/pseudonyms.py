"""Pseudonyms: for every ID under the user's key, or by default for IDs that identify a patient."""

import hashlib
import hmac
import re
import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adpu.cohort.identity.ids import could_identify, id_key
from adpu.cohort.identity.matching import Person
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
        """Tells one key from another, and gives neither away."""
        return hmac.new(self.secret, b"key check", hashlib.sha256).hexdigest()

    def of(self, identifier: str) -> str:
        """The same for every spelling of the ID."""
        digest = hmac.new(self.secret, id_key(identifier).encode(), hashlib.sha256)
        return "p-" + digest.hexdigest()[:12]


def identifying_ids(people: Sequence[Person], others: Iterable[str] = ()) -> set[str]:
    """The IDs, of these people or among `others`, that hold a name or a date of birth.

    IDs of the same form count too: a national number holds the date where no header gives it.
    """
    ids = {one.identifier for one in people if one.identifier} | set(others)
    found = could_identify(ids)
    for person in people:
        rows = (*person.rows, *(row for entry in person.entries for row in entry.rows))
        births = {row.birth_date for row in rows if row.birth_date}
        if (name := person.identifier) and (
            any(holds_birth_date(name, born) for born in births)
            or any(
                BIRTH_DATE_IN_ID in entry.scan.notes and entry.scan.participant == name
                for entry in person.entries
            )
        ):
            found.add(name)
    return found and of_the_same_form(ids, found, _SHARE_BEYOND_CHANCE)


def of_the_same_form(ids: Collection[str], examples: Collection[str], share: float = 0) -> set[str]:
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
