"""Stage names: which are known, how they rank, and which count as diagnosed or healthy."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from adpu.cohort.labels.parsing import number
from adpu.cohort.participants import Stage

CDR_VALUES = (0.0, 0.5, 1.0, 2.0, 3.0)
MILD_DEMENTIA = 1.0  # this rank and above count as diagnosed by default
_UNRANKED = 10.0

# Each entry is one meaning: its rank, on the CDR's scale, and its spellings.
_MEANINGS = (
    (0.0, "cdr0 nondemented notdemented nodementia nondementia noimpairment cn nc hc nl normal"
          " cognitivelynormal cognitivelyunimpaired control controls healthy healthycontrol"),
    (0.25, "smc scd"),
    (0.4, "emci"),
    (0.5, "cdr0.5 verymild verymilddemented verymilddementia verymildimpairment"),
    (0.5, "mci mildcognitiveimpairment"),
    (0.5, "converted"),
    (0.6, "lmci"),
    (1.0, "cdr1 mild milddemented milddementia mildimpairment"),
    (1.0, "ad alzheimer alzheimers alzheimerdisease alzheimersdisease probablead"
          " dementia demented"),
    (2.0, "cdr2 moderate moderatedemented moderatedementia moderateimpairment"),
    (3.0, "cdr3 severe severedemented severedementia severeimpairment"),
)  # fmt: skip
_MEANING_OF = {word: index for index, (_, words) in enumerate(_MEANINGS) for word in words.split()}


def stage_key(name: str) -> str:
    """The same for `Very mild demented` and `VeryMildDemented`, or `CDR 0,50` and `cdr_0.5`."""
    text = unicodedata.normalize("NFKC", name).casefold().strip()
    if (match := re.fullmatch(r"(cdr)?[\s_=:-]*(.+)", text)) and number(match[2]) is not None:
        return f"{match[1] or ''}{number(match[2]):g}"
    # A final sign is kept, since amyloid-positive `A+` is not `A-`.
    return re.sub(r"[^\w+-]|_|-(?=.)", "", text) or text


def is_recognised(name: str) -> bool:
    return stage_key(name) in _MEANING_OF


@dataclass(frozen=True)
class StageScale:
    """The stages of one cohort. `positive` and `healthy` hold keys."""

    names: Mapping[str, str]
    meanings: Mapping[str, int]
    positive: frozenset[str] = frozenset()
    healthy: frozenset[str] = frozenset()

    @classmethod
    def of(cls, values: Iterable[str], descriptions: Mapping[str, str]) -> "StageScale":
        """`descriptions` explains codes by key, as a BIDS sidecar does."""
        names: dict[str, str] = {}
        for value, _ in sorted(Counter(values).items(), key=lambda item: (-item[1], item[0])):
            names.setdefault(stage_key(value), value)
        meanings = {}
        for key in names:
            described = re.sub(
                "(group|patients?|subjects?)$", "", stage_key(descriptions.get(key, ""))
            )
            if (meaning := _MEANING_OF.get(described, _MEANING_OF.get(key))) is not None:
                meanings[key] = meaning
        return cls(names, meanings)

    def rank(self, key: str) -> float:
        if key in self.healthy:
            return 0.0
        if key in self.meanings:
            return _MEANINGS[self.meanings[key]][0]
        value = number(key)
        return _UNRANKED if value is None else value

    def ranked_between(self, low: float, high: float) -> frozenset[str]:
        return frozenset(
            key for key, meaning in self.meanings.items() if low <= _MEANINGS[meaning][0] <= high
        )

    def matching(self, name: str) -> frozenset[str]:
        """The stages that a user's word names: by spelling, else by meaning (`1` for `CDR 1`)."""
        key = stage_key(name)
        for spelling in (key, key.removeprefix("cdr")):
            if spelling in self.names:
                return frozenset({spelling})
        wanted = _MEANING_OF.get(key, _MEANING_OF.get(f"cdr{key}"))
        return frozenset(key for key, meaning in self.meanings.items() if meaning == wanted)

    def in_order(self, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.names[key] for key in sorted(keys, key=lambda key: (self.rank(key), key)))

    def stage(self, key: str) -> Stage:
        return Stage(self.names[key], healthy=key in self.healthy, rank=self.rank(key))
