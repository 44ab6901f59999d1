"""What the words beside a diagnosis say of it. Words that aren't listed here are asked about."""

import re

from adpu.records import parsing

ALZHEIMER_WORD = re.compile(r"alzh|\b(?:ad|s?dat)\b", re.IGNORECASE)

_DOUBT = (
    r"(?<![a-z])\?|\?(?![a-z])|rule[ds]?.?out|\br/o\b|suspect\w*|suspici\w*|quer(?:y|ied)|"
    r"possibl\w*|provisional|preliminary|tentative|differential|\bdd[x:]|^dd$|working diag\w*|"
    r"refuted|\bexcl(?:uded|usion)?\b|(?:un|not )(?:confirmed|verified)|unlikely|in.error|"
    r"erroneous|disprove\w*|cancel\w*|delete\w*|retract\w*|\bvoid(?:ed)?\b|no evidence|negated|"
    r"screening|at.risk|(?:\b(?:no|not|kein\w*)\W+(?:\w+\W+){0,2}|\bnon\W?|without |\bw/?o )"
    r"(?:alzh|dement|demenz|ad\b)|"
    r"family.h\w*|\bfhx?\b|(?:mother|father|sister|brother) (?:has|had|with)|familienanamnese|"
    r"verdacht\w*|\bv\. ?a\.|ausgeschlossen|ausschlu\w+|sospech\w*|sospett\w*|suspeit\w*|"
    r"descartad\w|verdenking|mist[aæ]nk\w*|misstänk\w*"
)
_DOUBTED = re.compile(_DOUBT, re.IGNORECASE)
_CORRECTION = re.compile(
    r"\b(wrong\w*|mistak\w+|incorrect\w*|misdiagnos\w+|miscod\w+|revised|reclassified|changed to|"
    r"turned out|overturned|rejected|invalid|falsch\w*|revidiert|ftd|bvftd|ftld|dlb|lbd|lewy|"
    r"frontotemporal|vascular dementia)\b",
    re.IGNORECASE,
)
_DENIALS = ("no", "not", "mother", "father", "sister", "brother", "parent", "sibling", "relative")
_FILLERS = "diagnosis|diagnose|dx|of|auf|entered|problem|list|item"
_DOES_NOT_COUNT = re.compile(
    rf"(?:{_DOUBT}|resolved|inactive|remission|family|working|referral|zustand nach|"
    # OMOP's concepts for preliminary, yet to be diagnosed, referred and resolved.
    r"4033240|32899|32892|32904|32905|32910|32906)"
)
_COUNTS = re.compile(
    r"confirmed|verified|definite|definitive|established|final|probable|active|current|chronic|"
    r"recurrence|relapse|diagnosed|present|valid|primary|secondary|principal|main|additional|"
    r"admission|admitting|discharge|billing|encounter|inpatient|outpatient|emergency|clinical|"
    r"gesicherte?|bestätigt|aktiv|(?:haupt|neben|dauer|entlassungs|aufnahme)diagnose|"
    # OMOP's other concepts for a condition's status.
    r"4203942|4230359|3289[0134-8]|3290[0-37-9]|32911"
)
# The words of Alzheimer's titles in ICD, SNOMED and Read, and in the translations of ICD.
_IN_TITLES = re.compile(
    r"alzheimer\w*|ad|s?dat|d[eé]men[tzcs]\w*|s|disease|disorder|dis|with|without|w|o|wo|in|of|the|"
    r"due|to|and|type|early|late|onset|(?:pre)?senile|unspecified|unspec|unsp|nos|other|oth|"
    r"primary|degenerative|familial|sporadic|focal|atypical|mixed|probable|confirmed|major|mild|"
    r"moderate|severe|severity|neurocognitive|behaviou?r\w*|disturbances?|psychotic|mood|anxiety|"
    r"agitation|aphasia|progressive|psychosis|remission|delusions|delirium|depress\w+|"
    r"uncomplicated|hcc|cms|krankheit|morbus|bei|mit|vom|"
    r"typ|frühem|spätem|beginn|sonstige|atypische|gemischte|form|"
    r"maladie|de|la|d|à|début|précoce|tardif|enfermedad|malattia|di|ziekte|van|sygdom|sjukdom|"
    r"sykdom|ved|vid|med|tidlig|tidig|sen|debut|uns"
)
# Alone, their `or` and `nicht` could take the diagnosis back.
_TITLE_PHRASES = re.compile(
    r"\[X\]|\b[A-Z]\d\d[\d.]*|"
    r"(?i:(or|oder) (mixed|gemischte|without)|nicht näher bezeichnet|non-?(familial|amnestic))"
)
_SHORT = r"\w|[-\d.,]{1,3}|#[A-Z/0]+[!?]|(G30|F00)[\d.]{0,3} ?[A-Z]?"
_PERSONAL = re.compile(
    r"\d[-/.]\d+[-/.]\d|\b\d{4,}\b|@|.{41}|(?i:\b(?:dr|prof|mr|mrs|ms|herr|frau)\b)|"
    r"[^\W\d_a-z]\w*[ ,^.]+[^\W\d_a-z]"  # two capitalised words
)


def is_doubted(text: str) -> bool:
    """Whether any of a text takes a diagnosis back, as `rule out` or `family history` does."""
    return bool(_DOUBTED.search(text)) or text.strip().casefold() in _DENIALS


def may_correct(note: str) -> bool:
    """Whether a note speaks of a mistake or of another dementia, which only the user can weigh."""
    return bool(_CORRECTION.search(note))


def status_counts(text: str) -> bool | None:
    """Whether a diagnosis with this status holds. None unless every word of it is known."""
    words = re.sub(r"[\s_-]+", " ", text.casefold().removesuffix(".0"))
    rest = _DOES_NOT_COUNT.sub(" ", words)
    known = (_COUNTS.fullmatch(w) or re.fullmatch(_FILLERS, w) for w in re.findall(r"\w+", rest))
    return rest == words if re.search(r"[\w?]", words) and all(known) else None


def describes_alzheimers(text: str) -> bool:
    """Whether a text says no more than the title of a code for Alzheimer's could."""
    words = re.findall(r"[^\W\d_]+|[~<>=≠…]", _TITLE_PHRASES.sub(" ", text).casefold())
    return all(map(_IN_TITLES.fullmatch, words)) and (
        not words or bool(ALZHEIMER_WORD.search(text) or re.search("(?i)d[eé]men", text))
    )


def is_plain(text: str) -> bool:
    """Whether a text is too short, or too well known, to say who anyone is."""
    if re.fullmatch(_SHORT, text) or parsing.is_yes_or_no(text):
        return True
    return not re.search(r"\d{4}\D", text) and (
        status_counts(text) is not None or (text[:1].isalpha() and describes_alzheimers(text))
    )


def could_be_personal(text: str) -> bool:
    return bool(_PERSONAL.search(text))
