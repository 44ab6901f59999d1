"""The systems of diagnosis codes: how each is written, and which one a heading names."""

import re
from typing import NamedTuple

ICD, GERMAN, NHS, DANISH = ICD_FAMILY = "icd", "icd-10-gm", "icd-10-nhs", "icd-10-dk"
READ, SNOMED, OMOP, LOCAL, NO_DIAGNOSES = "read", "snomed", "omop", "local", "not diagnoses"
SYSTEMS = (*ICD_FAMILY, READ, SNOMED, OMOP, LOCAL, NO_DIAGNOSES)

# Alzheimer's codes have only these subdivisions, so a letter after one is a mark, not a part.
_ALZHEIMERS = r"G30(?:\.[0189]\d*|[0189])?|F00(?:\.?[0-29]\d{0,2})?"
_ICD_10_DIGITS = rf"{_ALZHEIMERS}|(?!G30|F00)[A-Z]\d\d(?:\.?\d{{1,3}})?"
_ICD_10 = rf"{_ALZHEIMERS}|(?!G30|F00)[A-Z]\d[\dA](?:\.?[\dA-Z]{{1,4}})?"
_ICD_9 = r"\d{3}(?:\.?\d\d?)?|E\d{3}\.\d"
_ICD_11 = r"(?!D[F-Z])[\dA-Z][A-Z]\d[\dA-Z](?:\.[\dA-Z]{1,2})?"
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
_NAMES = {
    r"cpt|hcpcs|drg|pcs|proc|opcs|loinc|rxnorm|\batc\b|\bops\b": (NO_DIAGNOSES,),
    r"concept.?id": (OMOP,),
    r"snomed|sct|^sm$": (SNOMED,),
    r"(?<![a-z])read(?!m)|ctv3": (READ,),
    r"icd|\b(?:cim|cie|sks)(?![a-z])|^(?:0?9|10|11)$": ICD_FAMILY,
}


class Code(NamedTuple):
    text: str
    doubted: bool  # by a mark of its system


def systems_named(text: str) -> tuple[str, ...]:
    """The systems that a heading, or a cell such as `ICD10CM`, allows. Empty if it names none."""
    return next((own for name, own in _NAMES.items() if re.search(name, text.casefold())), ())


def split_codes(text: str, system: str) -> tuple[list[Code], str]:
    """The codes of one system in a text, and whatever else it says."""
    if system == NO_DIAGNOSES:
        return [], ""
    if system != READ:  # the one system in which letter case matters
        text = text.upper()
    if system in ICD_FAMILY and not text.isalnum():
        text = re.sub(r"\b([FG]) (?=\d\d\b)", r"\1", text)
        text = re.sub(r"(\b[A-Z]\d\d|\b\d{3}),(\d\d?)\b", r"\1.\2", text)  # a decimal comma
    pattern = _PATTERNS[system]
    codes = [Code(m["code"], m.lastgroup == "doubt") for m in pattern.finditer(text)]
    rest = pattern.sub(" ", text)
    return codes, rest.strip(" ,:-") if re.search(r"[\w?]", rest) else ""
