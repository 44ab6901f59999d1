"""Stage names: which are known, how they rank, and which count as diagnosed or healthy."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from adpu.records.parsing import number

CDR_VALUES = (0.0, 0.5, 1.0, 2.0, 3.0)
MILD_DEMENTIA = 1.0  # this rank and above count as diagnosed by default
_UNRANKED = 10.0

# Each entry is one meaning: its rank, on the CDR's scale, and its spellings.
_MEANINGS = (
    (0.0, "cdr0 nondemented notdemented nodementia nondementia noimpairment cn nc hc nl normal"
          " cognitivelynormal cognitivelyunimpaired control controls healthy healthycontrol"
          " normalcontrol normalcognition unimpaired cu"),
    (0.0, "none nd"),
    (0.25, "smc scd"),
    (0.4, "emci"),
    (0.5, "cdr0.5 verymild verymilddemented verymilddementia verymildimpairment"),
    (0.5, "mci mildcognitiveimpairment"),
    (0.5, "converted"),
    (0.6, "lmci"),
    (1.0, "cdr1 mild milddemented milddementia mildimpairment"),
    (1.0, "ad alzheimer alzheimers alzheimerdisease alzheimersdisease probablead"
          " dementia demented addementia alzheimerdementia alzheimersdementia mildad"
          " probablealzheimers probablealzheimersdisease"),
    (2.0, "cdr2 moderate moderatedemented moderatedementia moderateimpairment moderatead"),
    (3.0, "cdr3 severe severedemented severedementia severeimpairment severead"),
)  # fmt: skip
_MEANING_OF = {word: index for index, (_, words) in enumerate(_MEANINGS) for word in words.split()}


DEMENTIA_WORD = re.compile(r"alzh|dement|demenz|démen|\bad\b|\bdat\b", re.IGNORECASE)
OTHER_DISEASE = re.compile(
    r"\b([bv]*ftd|ftld|dlb|lbd|vad|vd|pdd?|psp|cbs|cbd|msa|n?ppa|pca|nph|ms|als|tbi|adhd|mdd|"
    r"\w?a?mci)\b|vascular|front|lewy|parkinson|huntington|aphasia|palsy|hydroceph|stroke|tumo|"
    r"sclerosis|epilep|schi?z|bipolar|depress|non.?ad\b|other dem",
    re.IGNORECASE,
)
# A sentence, a date or a record number.
_FREE_TEXT = re.compile(r"(\S+\s+){6}|\d{4}|\d[-/.]\d+[-/.]\d")


def is_free_text(name: str) -> bool:
    return bool(_FREE_TEXT.search(name)) and number(name) is None


@functools.lru_cache(2**12)
def stage_key(name: str) -> str:
    """One key for `Very mild demented` and `VeryMildDemented`, or `CDR 0,50` and `cdr_0.5`."""
    text = unicodedata.normalize("NFKC", name).casefold().strip()
    if (match := re.fullmatch(r"(cdr)?[\s_=:-]*(.+)", text)) and number(match[2]) is not None:
        return f"{match[1] or ''}{number(match[2]):g}"
    # A final sign is kept, since amyloid-positive `A+` is not `A-`.
    return re.sub(r"[^\w+-]|_|-(?=.)", "", text) or text


def is_recognised(name: str) -> bool:
    return stage_key(name) in _MEANING_OF


@dataclass(frozen=True)
class Stage:
    """A reference rating such as CDR, for evaluation only. `rank` orders stages by severity."""

    name: str
    healthy: bool
    rank: float = 0.0


@dataclass(frozen=True)
class StageScale:
    """The stages of one cohort, by key. What is not among `names` counts as not recorded."""

    names: Mapping[str, str]
    meanings: Mapping[str, int]
    positive: frozenset[str] = frozenset()
    healthy: frozenset[str] = frozenset()
    written: tuple[str, ...] = ()  # all that stood where a stage should

    @classmethod
    def of(cls, values: Iterable[str], descriptions: Mapping[str, str]) -> "StageScale":
        """The scale of these values. `descriptions` explains codes, as a BIDS sidecar does."""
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

    def dementia(self) -> frozenset[str]:
        return self.ranked_between(MILD_DEMENTIA, _UNRANKED)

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

    def listed(self, keys: Iterable[str]) -> str:
        """List stages for a note, only counting those whose names could hold anything."""
        names = self.in_order(keys)
        safe = [n for n in names if is_recognised(n) or re.fullmatch(r"[A-Z]|\d\d?(\.\d)?", n)]
        others = len(names) - len(safe)
        return ", ".join(safe + [f"{others:,} in the table's own words"] * bool(others))

    def stage(self, key: str) -> Stage:
        return Stage(self.names[key], healthy=key in self.healthy, rank=self.rank(key))
