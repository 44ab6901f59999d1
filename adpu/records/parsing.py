"""What the text in a cell means. A parser that can't read it raises ValueError with the remedy."""

import re
import unicodedata

DAYS_IN_A_YEAR = 365.25
CAPPED_AGE = 89  # to hide who they are, older people are often all given one age

_MISSING = frozenset(
    {"", "n/a", "na", "n.a.", "n.a", "nan", "nat", "null", "none", "#n/a", "<na>", "\\n", "-", "--"}
    | {"–", "—", ".", "?", "unknown", "unk", "missing", "not known", "not available", "nd", "n/d"}
    | {"---", "not recorded"}
)
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|#+)|Err:\d+")
_YES = frozenset(
    {"yes", "y", "true", "t", "x", "✓", "✔", "positive", "pos", "diagnosed", "checked"}
    | {"ja", "oui", "si", "sí", "sì", "sim", "wahr", "vrai", "verdadero", "vero", "waar"}
)
_NO = frozenset(
    {"no", "n", "false", "f", "negative", "neg", "undiagnosed", "unlabelled", "unlabeled"}
    | {"unchecked", "nein", "non", "nee", "não", "falsch", "faux", "falso", "onwaar"}
)
_WOMEN = ("f", "female", "woman", "w", "weiblich", "femme", "mujer", "vrouw", "kvinde", "kvinna")
_MEN = ("m", "male", "man", "männlich", "homme", "hombre", "mand")
_OLDEST_AGE = 120
_AGE_OR_OLDER = re.compile(
    r"(?P<before>>=?|≥|over|above)? ?(?P<years>8[5-9]|9\d|100) ?(\+|or older|and over)?"
)

OASIS_ID = re.compile(r"oas(?:is)?([1-4])_?(\d{4})(?:_(mr\d+))?")


def number(text: str) -> float | None:
    """A plain number with a decimal point or comma, else None."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace(",", ".")
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", text) else None


def is_blank(text: str) -> bool:
    return text.casefold() in _MISSING


def is_missing(text: str) -> bool:
    """Blank, or a negative code such as ADNI's -1 and -4."""
    return is_blank(text) or (number(text) or 0) < 0


def is_spreadsheet_error(text: str) -> bool:
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def is_yes(text: str) -> bool:
    return text.casefold() in _YES or number(text) == 1


def is_yes_or_no(text: str) -> bool:
    return is_yes(text) or text.casefold() in _NO or number(text) == 0


def yes_or_no(text: str) -> bool:
    if not is_yes_or_no(text):
        raise ValueError("Write yes or no, 1 or 0, true or false, or leave it blank.")
    return is_yes(text)


def verdict(text: str) -> bool | None:
    meanings = {"diseased": True, "unsure": None} | dict.fromkeys(
        ("healthy", "mci", "other_dementia"), False
    )
    if text.casefold() not in meanings:
        raise ValueError("Write diseased, healthy, mci, other_dementia or unsure.")
    return meanings[text.casefold()]


def position(text: str) -> float:
    value = number(re.sub(r"^[A-Za-z]+[ _]?", "", text))
    if value is None:
        raise ValueError("Write the slice's position as a number.")
    return value


def days(text: str) -> float:
    if (value := number(text)) is None:
        raise ValueError("Write the number of days since the person entered the study.")
    return value


def age(text: str) -> float | None:
    """Years. A range such as 55-60 is not an age, but `90+` is taken as 90, and so is `> 89`."""
    text = re.sub(r"\s*(y|yrs?|years?)$", "", text.casefold())
    if capped := _AGE_OR_OLDER.fullmatch(text):
        return float(capped["years"]) + (capped["before"] in (">", "over", "above"))
    value = number(text)
    return value if value is not None and 0 < value <= _OLDEST_AGE else None


def sex(text: str) -> str | None:
    return "F" if text.casefold() in _WOMEN else "M" if text.casefold() in _MEN else None


def split_visit(identifier: str) -> tuple[str, str | None]:
    """Split off the visit in an OASIS ID: `OAS1_0001_MR2` is `OAS1_0001` at `MR2`."""
    match = OASIS_ID.fullmatch(identifier.casefold())
    if match and match[3]:
        return identifier[: match.start(3) - 1], identifier[match.start(3) :]
    return identifier, None


def stated_days(session: str) -> float | None:
    """Days from entry, as OASIS-3 writes them: `d0129`."""
    match = re.search(r"(?:^|[-_])d(\d{4})$", session.casefold())
    return float(match[1]) if match else None
