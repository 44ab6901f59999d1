"""What a cell of diagnosis codes means."""

import enum
import functools
import itertools
import re
from collections.abc import Collection, Sequence

from adpu.records import code_systems, wording
from adpu.records.code_systems import ICD, ICD_FAMILY, LOCAL, OMOP, READ, SNOMED, split_codes
from adpu.records.stages import DEMENTIA_WORD


class OtherDiagnosis(enum.Enum):
    """A group of diagnosis codes, for evaluation only."""

    MCI = "MCI"
    OTHER_DEMENTIA = "other dementia"
    OTHER_BRAIN_DISEASE = "other brain disease"


DIAGNOSED, EXCLUDED, IN_DOUBT, UNRELATED = "diagnosed", "left out", "in doubt", "unrelated"
MEANINGS = (DIAGNOSED, EXCLUDED, IN_DOUBT, *(group.value for group in OtherDiagnosis), UNRELATED)
Meanings = tuple[tuple[str, str], ...]  # each code, with its meaning

_ALZHEIMERS, _NAMED_DEMENTIA = "Alzheimer's", "named dementia"
# ICD and Read codes are matched by their start, and the longest start decides.
_KINDS = {
    ICD: {
        _ALZHEIMERS: "G30 F00 331.0 8A20 6D80",
        _NAMED_DEMENTIA: "F01 F02.0 F02.1 F02.2 F02.3 F02.4 G31.0 G31.82 G31.83 290.4 331.1 331.82 "
        "6D81 6D82 6D83 8A22 8A23",
        OtherDiagnosis.OTHER_DEMENTIA.value: "F02 F03 F05.1 290 294.1 294.2 6D8",
        OtherDiagnosis.MCI.value: "G31.84 F06.7 331.83 6D71",
        OtherDiagnosis.OTHER_BRAIN_DISEASE.value: "C70 C71 C79.3 D32 D33 D43 G0 G10 G11 G20 G21 "
        "G23 G31 G35 G36 G37 G40 G91 I60 I61 I62 I63 I64 I69 S06 191 198.3 225 320 321 322 323 324 "
        "331 332 333.4 340 341 345 430 431 432 434 436 438 851 852 853 854 2A00 2A01 8A00 8A40 8A6 "
        "8B0 8B11 8B20 8D64 NA07",
    },
    READ: {
        _ALZHEIMERS: "F110 Eu00 Fyu30 X002x X002y X002z X0030 X0031 X0032 X0033 XaIKB XaIKC",
        _NAMED_DEMENTIA: "Eu01 E004 Eu020 Eu025 F111 F116 F118 XE1Xs",
        OtherDiagnosis.OTHER_DEMENTIA.value: "E00 Eu02 X002w XE1Xr",
        OtherDiagnosis.MCI.value: "28E0 Eu057 Xaagi",
    },
    SNOMED: {
        _ALZHEIMERS: "26929004 416780008 416975007 230265002 230266001 230267005 230268000 "
        "230269008 230280008 6475002 66108005 722600006 1581000119101 97751000119108 "
        "141991000119109 142001000119106 142011000119109 142811000119104 1259128002 "
        "378419 4218017 4220313",  # the last three are OMOP's
        _NAMED_DEMENTIA: "429998004 56267009 230285003 230286002 230287006 230270009 312991009 "
        "80098002 425390006",
        OtherDiagnosis.OTHER_DEMENTIA.value: "52448006 15662003 12348006 191449005 79341000119107",
        OtherDiagnosis.MCI.value: "386805003",
    },
}
_KIND_OF = {
    system: {code.replace(".", ""): kind for kind, own in kinds.items() for code in own.split()}
    for system, kinds in _KINDS.items()
}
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
            unread = system != code_systems.NO_DIAGNOSES and self.could_matter(cell)
            return None if unread else ()
        found: dict[str, str] = {}
        for codes, own_words in parts:
            words = f"{own_words} {loose}".strip()
            own = {code.text: self.meaning(code.text, system) for code in codes}
            counts = self.agrees(own, system, words) if words else True
            if counts is None or (not counts and len(own) > 1) or self._hides_a_code(words):
                return None
            for code, doubted in codes:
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
        """True of vascular dementia, say, but not of `dementia, unspecified`."""
        kind, meaning = self._look_up(code, system)
        return kind in (_NAMED_DEMENTIA, _ALZHEIMERS) and meaning != DIAGNOSED

    def meanings_in_any_system(self, cell: str) -> set[str]:
        return {
            IN_DOUBT if code.doubted and meaning != UNRELATED else meaning
            for system in (*_GUESSABLE, LOCAL)
            for code in split_codes(cell, system)[0]
            for meaning in [self.meaning(code.text, system)]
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
        if code_systems.NO_DIAGNOSES in named or OMOP in named or not judged:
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
        """The meaning, unlike the kind, follows the user's choice of codes."""
        # A spreadsheet drops the zero of 331.0, and 331 alone can't be billed.
        key = "3310" if (code, system) == ("331", ICD) else code.replace(".", "")
        whole = system in (SNOMED, OMOP, LOCAL)
        starts = [key] if whole else [key[:end] for end in range(len(key), 0, -1)]
        kinds = _KIND_OF.get(ICD if system in ICD_FAMILY else SNOMED if system == OMOP else system)
        kind = next((kinds[start] for start in starts if start in kinds), "") if kinds else ""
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
    if _SURELY_READ.fullmatch(cell) or re.fullmatch(r"\d{8,18}", cell):
        return True
    return any(_fit(cell, system) for system in ICD_FAMILY)
