"""Whether a name or a header says that a contrast agent was given."""

import re
import unicodedata
from collections.abc import Callable

MAYBE_AGENT = "may have a contrast agent: its name, protocol, study or an earlier series says so"

_AGENT = (
    r"gad(?:o[a-z]*|avist)?|gd|gdtpa|km|mdc|[ck]ontrast[a-z]*|ivcon|inj(?:ect[a-z]*)?|artirem|"
    r"clariscan|cyclolux|dota(?:rem|graf)|elucirem|eovist|magnevist|(?:multi|pro) ?hance|omniscan|"
    r"opti ?mark|primovist|vueway|контраст\w*"
)
_WITHOUT = (
    r"pre|prae|non?|not|w ?o|without|before|vor|ohne|kein|sans|avant|sin|sem|antes|senza|prima|"
    r"zonder|voor|utan|uden|uten|ilman|bez|przed|без|до"
)
_DENIED = re.compile(
    rf"\b(?:{_WITHOUT}) ?(?:(?:iv|i v|de[l]?|do|d|{_AGENT}) )*(?:{_AGENT}|ce?|con)\b(?! ?\+)|"
    rf"\b(?:{_AGENT}|ce) (?:free|frei|pre|no|none)\b(?! ?(?:op|fs|fat))|\bkontrasts[iı]z\b|"
    rf"\b(?:{_WITHOUT}) (?:cm|enh)\b|"
    r"\b(?:high|low|phase) contrast|非造影|造影前|增强前|(?:pre|non?)con\b"
)
_GIVEN = re.compile(
    rf"(?:\b|post|with|rage|spgr)w?(?:{_AGENT})\b|\+ ?(?:c|cm|k)\b|\bc ?\+|\bdce\b|\bw c(?:on)?\b|"
    r"(?:\b|rage|spgr)w?post(?:con|c)?\b(?! ?(?:op|fos|proc|surg|treat|tx|mort|ant|fall))|"
    r"造影|增强|조영"
)
_BOTH = re.compile(r"\b(?:w|with|mit|avec|con|com) ?(?:and|und|et|[ye])? ?(?:" + _WITHOUT + r")\b")
# Contrast medium, enhanced and con contraste, which could be centimetres or anything else.
_SHORT = r"cm|enh(?:anced?)?|c c"
_NOT_SHORT = re.compile(rf"\b(?:{_WITHOUT}|un) ?(?:{_SHORT})\b|(?<!\bt )\b\d+ cm\b|\bs c\b")
_PLAIN = re.compile(r"\b(?:pre|nativ[eo]?|plain|unenhanced)\b")
_NO_VALUE = re.compile(
    rf"(?:{_WITHOUT}|none|n|n a|na|nil|null|nein|false|off|unknown|anonym\w*|removed)?"
    r"(?: given| used| applied| administered)?|[0 ]+(?:ml|cc)?"
)
_AMOUNTS = ("ContrastBolusVolume", "ContrastBolusTotalDose")
_TEXTS = ("ContrastBolusAgent", "ContrastBolusIngredient", "ContrastBolusRoute")


def _spaced(text: str) -> str:
    """Lower-case words without accents, so that T1wPost and t1w_pós_Gd fall apart alike."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    plain = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)", " ", plain)
    return " ".join(re.findall(r"[^\W_]+|\+", unicodedata.normalize("NFC", plain).casefold()))


def named_with_agent(name: str, *, names_t1: bool) -> bool:
    """Whether a name says that one was given. CE may be initials, so counts only beside T1."""
    words = _spaced(re.sub(r"(?i)(?<=t1)w(?![a-z])", "", name))
    rest = _DENIED.sub(";", words)
    if rest != words and _BOTH.search(words):  # "with and without": it may be either
        return True
    short = re.search(r"(?i)t1w?ce?(?![a-z-])", name) or (names_t1 and re.search(r"\bce\b", rest))
    return bool(short or _GIVEN.search(rest))


def named_without_agent(name: str) -> bool:
    words = _spaced(name)
    return bool(_DENIED.search(words) or _PLAIN.search(words))


def may_have_agent(name: str, study: str) -> bool:
    """Whether a scan's name hints at an agent, or its study had one that it doesn't deny."""

    def hints(text: str) -> bool:
        return bool(re.search(rf"\b(?:{_SHORT})\b", _NOT_SHORT.sub(";", _spaced(text))))

    if named_without_agent(name) or re.search(r"\bs c\b|\bunenh\b", _spaced(name)):
        return False
    return hints(name) or hints(study) or named_with_agent(study, names_t1=True)


def is_agent(text: str) -> bool:
    """Whether the text of a field for the agent names one, and isn't a way of saying none."""
    return bool(text) and not (_NO_VALUE.fullmatch(_spaced(text)) or named_without_agent(text))


def agent_recorded(field: Callable[[str], str]) -> bool:
    """Whether a header or a sidecar records one. `field` gives its text by DICOM's keyword."""
    if any(re.match(r"[0.]*[1-9]", field(keyword)) for keyword in _AMOUNTS):
        return True
    agent, ingredient, route = map(field, _TEXTS)
    return is_agent(agent or route) or is_agent(ingredient)  # a route can be a mere default
