"""Diagnosis codes: how each system writes them, and what a cell of them means."""

import enum
import functools
import itertools
import re
import tomllib
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path

from adpu.records import wording
from adpu.records.stages import DEMENTIA_WORD

ICD, GERMAN, NHS, DANISH = ICD_FAMILY = "icd", "icd-10-gm", "icd-10-nhs", "icd-10-dk"
READ, SNOMED, OMOP, LOCAL, NO_DIAGNOSES = "read", "snomed", "omop", "local", "not diagnoses"
SYSTEMS = (*ICD_FAMILY, READ, SNOMED, OMOP, LOCAL, NO_DIAGNOSES)

# Alzheimer's codes have only these subdivisions, so a letter after one is a mark, not a part.
_ALZHEIMERS = r"G30(?:\.[0189]\d*|[0189])?|F00(?:\.?[0-29]\d{0,2})?"
_ICD_10_DIGITS = rf"{_ALZHEIMERS}|(?!G30|F00)[A-Z]\d\d(?:\.?\d{{1,3}})?"
_ICD_10 = rf"{_ALZHEIMERS}|(?!G30|F00)[A-Z]\d[\dA](?:\.?[\dA-Z]{{1,4}})?"
_ICD_9 = r"\d{3}(?:\.?\d\d?)?|E\d{3}\.\d"
# Not its extensions, which start with X and can make a diagnosis provisional.
_ICD_11 = r"(?!D[F-Z]|X)[\dA-Z][A-Z]\d[\dA-Z](?:\.[\dA-Z]{1,2})?"
_END = r"(?:\.?[X-]|\.X)?[*†+!]?"  # a filler, then a dagger or an asterisk
_SPELLINGS = {
    ICD: rf"(?P<code>{_ICD_10}|{_ICD_9}|{_ICD_11}){_END}",
    # Assured, suspected, excluded or past; then the side. F009 A, with no dot, is the NHS's.
    GERMAN: rf"(?!F0[02]\d ?A)(?P<code>{_ICD_10_DIGITS}){_END}"
    r"(?: ?[RLB])?(?: ?(?:G|(?P<doubt>[VAZ])))?(?: ?[RLB])?",
    # D for a dagger, and A for an asterisk, which of the dementias only F00 and F02 carry.
    NHS: rf"(?!(?:G30|F0[13])[\d.X]* ?A)(?P<code>{_ICD_10_DIGITS}){_END}(?: ?[AD])?",
    DANISH: r"[AB]?D(?P<code>[A-Z]\d\d(?:\.?[\dA-Z]{1,4})?)",
    # Five characters, padded with dots, and perhaps the number of a term.
    READ: r"(?P<code>(?=[\w.]{5}(?:\d\d)?(?![\w.]))"
    r"(?=X|[A-Za-z]*\d)[^\W_]{1,5}|^\w{1,4}$)\.*(?:\d\d)?",
    SNOMED: r"(?P<code>\d{6,18})(?:\.0)?",
    OMOP: r"(?P<code>\d+)(?:\.0)?",
    LOCAL: r"(?P<code>\w+(?:\.\w+)*?)(?:\.0)?",
}
_PATTERNS = {name: re.compile(rf"(?<![\w.])(?:{own})(?![\w.])") for name, own in _SPELLINGS.items()}
_SEPARATORS = re.compile(r"""[\s,;:.\-–—/|\\^&+*†#()\[\]{}'"]*""")
_NAMES = {
    r"cpt|hcpcs|drg|pcs|proc|opcs|loinc|rxnorm|\batc\b|\bops\b": (NO_DIAGNOSES,),
    r"concept.?id": (OMOP,),
    r"snomed|sct|^sm$": (SNOMED,),
    r"(?<![a-z])read(?!m)|ctv3": (READ,),
    r"icd|\b(?:cim|cie|sks)(?![a-z])|^(?:0?9|10|11)$": ICD_FAMILY,
}


def systems_named(text: str) -> tuple[str, ...]:
    """The systems that a heading, or a cell such as `ICD10CM`, allows. Empty if it names none."""
    return next((own for name, own in _NAMES.items() if re.search(name, text.casefold())), ())


def split_codes(text: str, system: str) -> tuple[dict[str, bool], str]:
    """The codes of one system in a text, whether a mark doubts each, and whatever else it says."""
    if system == NO_DIAGNOSES:
        return {}, ""
    if system != READ:  # the one system in which letter case matters
        text = unicodedata.normalize("NFKC", text).upper()
    if system in ICD_FAMILY and not text.isalnum():
        text = re.sub(r"\bICD[- ]?(?:0?9|10|11)(?:-?[CG]M)?[:/]", " ", text)
        text = re.sub(r"\b([FG]) (?=\d\d\b)", r"\1", text)
        text = re.sub(r"(\b[A-Z]\d\d|\b\d{3}),(\d\d?)\b", r"\1.\2", text)  # a decimal comma
    pattern = _PATTERNS[system]
    codes = {m["code"]: m.lastgroup == "doubt" for m in pattern.finditer(text)}
    rest = pattern.sub(" ", re.sub(r"(?<=\d)[-–](?=[A-Z]?\d\d)", " … ", text))  # a range
    return codes, "" if _SEPARATORS.fullmatch(rest) else rest.strip(" ,:-")


class OtherDiagnosis(enum.Enum):
    """A group of diagnosis codes, for evaluation only."""

    MCI = "MCI"
    OTHER_DEMENTIA = "other dementia"
    OTHER_BRAIN_DISEASE = "other brain disease"


DIAGNOSED, EXCLUDED, IN_DOUBT, UNRELATED = "diagnosed", "left out", "in doubt", "unrelated"
MEANINGS = (DIAGNOSED, EXCLUDED, IN_DOUBT, *(group.value for group in OtherDiagnosis), UNRELATED)
Meanings = tuple[tuple[str, str], ...]  # each code, with its meaning

_ALZHEIMERS, _NAMED_DEMENTIA = "Alzheimer's", "named dementia"
_DIGITS_KEPT = 15  # by a spreadsheet, of a long number
_KINDS = tomllib.loads(Path(__file__).with_name("code_lists.toml").read_text("utf-8"))
_KIND_OF = {
    system: {c.replace(".", "")[:_DIGITS_KEPT]: kind for kind in own for c in own[kind].split()}
    for system, own in _KINDS.items()
}
_KIND_OF[SNOMED] = _KIND_OF[OMOP] = _KIND_OF[SNOMED] | _KIND_OF[OMOP]  # they are written alike
_GOES_WITH_ALZHEIMERS = ("F02", "294", "290")  # dementia in a disease that is coded elsewhere
_NEAR_MISS = re.compile(r"(?i)(?<![\d.])(?:G\W?30|F\W?00|331\W0)|\dE\+\d")
_GUESSABLE = (*ICD_FAMILY, SNOMED, READ)
_SURELY_READ = re.compile(r"(?=.{5}(\d\d)?$)(\w+\.+(\d\d)?|[XE][a-z]\w+|X0\w+)|F110\w?")
_CELLS_JUDGED = 1000


class Codebook:
    """The codes that diagnose, which are Alzheimer's by default, and those that exclude."""

    def __init__(self, diagnosed: Sequence[str] = (), excluded: Sequence[str] = ()) -> None:
        self.is_default = not diagnosed
        self._chosen = {
            code.replace(".", ""): meaning
            for meaning, codes in ((DIAGNOSED, diagnosed), (EXCLUDED, excluded))
            for code in codes
        }
        self._bare_codes = functools.cache(self._read_if_bare)
        self._look_up = functools.cache(self._kind_and_meaning)

    def read(self, cell: str, system: str = ICD) -> Meanings | None:
        """Each code in a cell. None if the cell could matter, and isn't understood whole."""
        # Lists of codes seldom repeat, but their items do.
        items = [self._bare_codes(item, system) for item in re.split(r"[;|]|,(?!\d)", cell)]
        if all(items):
            return tuple(dict(itertools.chain(*items)).items())
        return self._read_whole(cell, system)

    def _read_if_bare(self, text: str, system: str) -> Meanings:
        return () if split_codes(text, system)[1] else self._read_whole(text, system) or ()

    def _read_whole(self, cell: str, system: str) -> Meanings | None:
        parts = [split_codes(part, system) for part in re.split(r"[;|\n]", cell)]
        loose = " ".join(words for codes, words in parts if not codes)
        if not any(codes for codes, _ in parts):
            unread = system != NO_DIAGNOSES and self.could_matter(cell)
            return None if unread else ()
        found: dict[str, str] = {}
        for codes, own_words in (part for part in parts if part[0]):
            words = f"{own_words} {loose}".strip()
            own = {code: self.meaning(code, system) for code in codes}
            counts = self.agrees(own, system, words) if words else True
            if counts is None or (not counts and len(own) > 1) or self._hides_a_code(words):
                return None
            for code, doubted in codes.items():
                holds = own[code] == UNRELATED or (counts and not doubted)
                found[code] = own[code] if holds else IN_DOUBT
        return tuple(found.items())

    def agrees(self, codes: Collection[str], system: str, words: str) -> bool | None:
        """Whether codes hold, given the words beside them. None if the two disagree."""
        kinds = {self._look_up(code, system) for code in codes}
        if wording.is_doubted(words):
            return all(meaning == UNRELATED for _, meaning in kinds)
        if any(kind == _ALZHEIMERS for kind, _ in kinds):
            return wording.describes_alzheimers(words) or None
        if self.is_default and re.search("(?i)alzh", words):
            return any(code.startswith(_GOES_WITH_ALZHEIMERS) for code in codes) or None
        return True

    def meaning(self, code: str, system: str) -> str:
        return self._look_up(code, system)[1]

    def names_another_dementia(self, code: str, system: str) -> bool:
        """Whether a code is for vascular dementia, say, and not `dementia, unspecified`."""
        kind, meaning = self._look_up(code, system)
        return kind in (_NAMED_DEMENTIA, _ALZHEIMERS) and meaning != DIAGNOSED

    def meanings_in_any_system(self, cell: str) -> set[str]:
        return {
            IN_DOUBT if doubted and meaning != UNRELATED else meaning
            for system in (*_GUESSABLE, LOCAL)
            for code, doubted in split_codes(cell, system)[0].items()
            for meaning in [self.meaning(code, system)]
        }

    def could_matter(self, text: str) -> bool:
        in_words = DEMENTIA_WORD.search(text) and not wording.is_doubted(text)
        return bool(in_words) or self._hides_a_code(text)

    def propose_system(self, cells: Collection[str], named: Sequence[str]) -> str | None:
        """The system that reads most cells. None if it reads few, or another reads them otherwise.

        `named` holds those that the heading allows.
        """
        ordered = sorted(cells)
        judged = ordered[:: len(ordered) // _CELLS_JUDGED + 1]
        judged = [*{*judged, *list(filter(_NEAR_MISS.search, ordered))[:_CELLS_JUDGED]}]
        judged = [cell for cell in judged if re.search(r"\d|^X\w{4}$", cell)]
        if NO_DIAGNOSES in named or OMOP in named or not judged:
            return (named or _GUESSABLE)[0]
        if not named and "331" in judged and all(map(str.isdigit, judged)):
            return None  # as likely the number of a procedure or a tariff
        options = named or _GUESSABLE[: None if any(map(_SURELY_READ.fullmatch, judged)) else -1]
        fits = {system: [_fit(cell, system) for cell in judged] for system in options}
        most = max(map(sum, fits.values()))
        first, *rivals = (system for system, own in fits.items() if sum(own) == most)
        if 2 * sum(map(bool, fits[first])) < len(judged):
            return LOCAL if self._chosen.keys() & set(cells) else None

        def telling(system: str) -> list[set[str] | None]:
            readings = (self.read(cell, system) for cell in judged)
            return [None if one is None else {m for _, m in one} - {UNRELATED} for one in readings]

        return first if all(telling(rival) == telling(first) for rival in rivals) else None

    def _hides_a_code(self, text: str) -> bool:
        """Whether unread text holds a code that trains, perhaps of another system."""
        if not re.search(r"\d|\bX\w{4}\b", text):
            return False
        telling = self.meanings_in_any_system(text) & {DIAGNOSED, EXCLUDED}
        return bool(telling or _NEAR_MISS.search(text))

    def _kind_and_meaning(self, code: str, system: str) -> tuple[str, str]:
        """A code's kind in the lists, and its meaning under the user's choice of codes."""
        # A spreadsheet drops the zero of 331.0, and 331 alone can't be billed.
        key = "3310" if (code, system) == ("331", ICD) else code.replace(".", "")
        whole = system in (SNOMED, OMOP, LOCAL)
        starts = [key] if whole else [key[:end] for end in range(len(key), 0, -1)]
        kinds = _KIND_OF.get(ICD if system in ICD_FAMILY else system, {})
        kind = next(filter(None, (kinds.get(start[:_DIGITS_KEPT]) for start in starts)), "")
        chosen = {self._chosen.get(start.upper()) for start in starts}
        if EXCLUDED in chosen:
            meaning = EXCLUDED
        elif DIAGNOSED in chosen or (self.is_default and kind == _ALZHEIMERS):
            meaning = DIAGNOSED
        elif kind in (_ALZHEIMERS, _NAMED_DEMENTIA):
            meaning = OtherDiagnosis.OTHER_DEMENTIA.value
        else:
            meaning = kind or UNRELATED
        return kind, meaning


def _fit(cell: str, system: str) -> int:
    """2 for a cell of nothing but codes, 1 for codes beside words, and 0 for no code."""
    codes, words = split_codes(cell, system)
    return bool(codes) * (1 if words else 2)


def holds_code(cell: str) -> bool:
    """Whether a cell looks like a diagnosis code of any system, and not just any short word."""
    if _SURELY_READ.fullmatch(cell) or re.fullmatch(r"\d{8,18}([ |].*)?", cell):
        return True
    return any(_fit(cell, system) for system in ICD_FAMILY)
