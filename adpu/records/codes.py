"""What a diagnosis code means: ICD-9, ICD-10 and ICD-11, or any that the user names."""

import enum
import re
from collections.abc import Sequence

from adpu.records.stages import DEMENTIA_WORD


class OtherDiagnosis(enum.Enum):
    """A group of diagnosis codes, for evaluation only."""

    MCI = "MCI"
    OTHER_DEMENTIA = "other dementia"
    OTHER_BRAIN_DISEASE = "other brain disease"


DIAGNOSED, EXCLUDED, IN_DOUBT, UNRELATED = "diagnosed", "left out", "in doubt", "unrelated"
MEANINGS = (DIAGNOSED, EXCLUDED, IN_DOUBT, *(group.value for group in OtherDiagnosis), UNRELATED)
Meanings = tuple[tuple[str, str], ...]  # each code, with its meaning

# The last four are SNOMED's and OMOP's numbers for the disease.
ALZHEIMERS = ("G30", "F00", "331.0", "8A20", "6D80", "26929004", "378419", "4218017", "4220313")
_GROUPS = {
    OtherDiagnosis.MCI: "G31.84 F06.7 331.83 6D71",
    OtherDiagnosis.OTHER_DEMENTIA: "F01 F02 F03 F05.1 G31.0 G31.82 G31.83 290 294.1 294.2 331.1 "
    f"331.82 6D8 8A22 8A23 {' '.join(ALZHEIMERS)}",
    OtherDiagnosis.OTHER_BRAIN_DISEASE: "C70 C71 C79.3 D32 D33 D43 G0 G10 G11 G20 G21 G23 G31 G35 "
    "G36 G37 G40 G91 I60 I61 I62 I63 I64 I69 S06 191 198.3 225 320 321 322 323 324 331 332 333.4 "
    "340 341 345 430 431 432 434 436 438 851 852 853 854 2A00 2A01 8A00 8A40 8A6 8B0 8B11 8B20 "
    "8D64 NA07",
}

_ICD = re.compile(
    r"[A-Z]\d\d(\.?[0-9A-Z]{1,4})?|\d{3}(\.?\d\d?)?|E\d{3}\.\d"  # ICD-10, then ICD-9
    r"|[0-9A-Z][A-Z]\d[0-9A-Z](\.?[0-9A-Z]{1,2})?"  # ICD-11
)
_DECIMAL_COMMA = re.compile(r"(\b[A-Z]\d\d|\b\d{3}),(\d\d?)\b")
# A last V or A is Germany's mark for suspected or excluded.
_DOUBT = re.compile(
    r"(?<![a-z])\?|\?(?![a-z])|rule[ds]?.?out|\br/o\b|suspect|query|possible|provisional|refuted|"
    r"\bexcl(uded)?\b|(un|not )confirmed|in.error|cancel|delete|\bvoid(ed)?\b|^not? +[A-Z]?\d|"
    r"family(.h|$)|\bfhx?\b|\d\W*\s[VA]$|^[VA]$",
    re.IGNORECASE,
)
# Their codes can be spelt like ICD's: DRG 331 is bowel surgery.
_OTHER_SYSTEM = re.compile(r"cpt|hcpcs|drg|pcs|^(icd\W?9)?proc|opcs|loinc|^(read|ctv3)", re.I)


def _tokens(cell: str) -> list[str]:
    text = re.sub(r"\b([FG]) (?=\d\d\b)", r"\1", cell.upper())
    return re.findall(r"[0-9A-Z]+(?:\.[0-9A-Z]+)*", _DECIMAL_COMMA.sub(r"\1.\2", text))


def holds_icd_code(cell: str) -> bool:
    return any(map(_ICD.fullmatch, _tokens(cell)))


def is_doubted(text: str) -> bool:
    return bool(_DOUBT.search(text) or (len(text) < 20 and _OTHER_SYSTEM.search(text)))


def _key(code: str) -> str:
    return code.replace(".", "")


class Codebook:
    """An ICD code is matched by its start. Other systems' numbers are matched whole."""

    def __init__(self, diagnosed: Sequence[str] = (), excluded: Sequence[str] = ()) -> None:
        self._diagnosed = tuple(map(_key, diagnosed or ALZHEIMERS))
        self._excluded = tuple(map(_key, excluded))
        self._groups = {
            _key(code): group.value for group, codes in _GROUPS.items() for code in codes.split()
        }

    def read(self, cell: str, *, icd: bool = True, alone: bool = True) -> Meanings:
        """Each code in a cell. Unless it is `alone`, another column has a code for its words."""
        found = {}
        for token in _tokens(cell):
            is_icd = icd and bool(_ICD.fullmatch(token))
            # A spreadsheet drops the zero of 331.0, and 331 alone can't be billed.
            key = "3310" if token == "331" else _key(token) if is_icd else token.removesuffix(".0")
            starts = {key[:end] for end in range(1, len(key) + 1)} if is_icd else {key}
            meaning = self._meaning(starts)
            if meaning != UNRELATED:
                found[token] = IN_DOUBT if is_doubted(cell) else meaning
            elif is_icd:
                found[token] = meaning
        if alone and not found and DEMENTIA_WORD.search(cell):
            raise ValueError("Write its code, such as G30.9.")
        return tuple(found.items())

    def _meaning(self, starts: set[str]) -> str:
        if not starts.isdisjoint(self._excluded):
            return EXCLUDED
        if not starts.isdisjoint(self._diagnosed):
            return DIAGNOSED
        return self._groups.get(max(starts & self._groups.keys(), key=len, default=""), UNRELATED)
