"""Decides whether each other column qualifies a diagnosis, and which rows it takes back."""

import re
from collections.abc import Collection, Sequence

from adpu.records import columns, parsing, wording
from adpu.records.codes import DIAGNOSED, Codebook, holds_code
from adpu.records.mapped_table import Column, MappedTable
from adpu.records.mapping import LEAVE_OUT, Decision
from adpu.records.stages import CDR_VALUES, DEMENTIA_WORD, is_recognised

_CHOICES = _COUNTS, _DOES_NOT_COUNT = "counts", "does not count"
_GERMAN_CERTAINTY = {"G": True, "V": False, "A": False, "Z": False}
_FEW_VALUES = 20
_MOST_VALUES_SHOWN = 5

# These are matched against a heading's words, in lower case with spaces between.
_ABOUT_NO_DIAGNOSIS = re.compile(
    r"\b(indication|reason for|system|version|meta|redcap|complete)\b|\b(type|source) concept id"
)
_TAKES_BACK = re.compile(
    r"\b(delet|cancel|void|retract|supersed|obsolete|error|(in)?valid|(in)?active|current|latest)"
)
_ANOTHER_STATUS = re.compile(
    r"\b(marital|civil|smok\w*|vital|employment|insurance|report|exam|scan|study|order|"
    r"discharge|visit|encounter|admission|patient|resource) (status|type|class)\b"
)
_STATUS = re.compile(
    r"status|certain|sicherh|qualif|verif|confirm|confiden|suspect|rule[ds]? ?out|negat|verdacht|"
    r"\b(diag\w*|dx) ?(type?|art)\b|modifier|^(probability|likelihood)$"
)
_DESCRIPTION = re.compile(
    r"desc|display|bezeichnung|libell|\b(text|term|title|rubric)\b|^diagnos\w*( \d+)?$|"
    r"\b(diag\w*|dx|icd|code|concept|condition|problem)\b.*name"
)
_NOTE = re.compile(r"\b(notes?|comments?|remarks?|bemerkung\w*|kommentar|stop reason)\b")
_ANOTHER_TOPIC = (
    r"\b(seq\w*|rank|position|poa|on admission|count|accession|mrn|\w*name|initials|address|street|"
    r"city|zip|post ?code|phone|e ?mail|country|region|race|ethnic\w*|language|marital|insur\w*|"
    r"payer|smok\w*|alcohol|hand(ed\w*)?|educ\w*|ses|occupation|age|sex|gender|weight|height|bmi|"
    r"apoe\w*|mmse|moca|adas\w*|faq|gds|npi|cdr\w*|severity|volume|e ?tiv|icv|n ?wbv|asf|birth|"
    r"death|dead|deceased|died|scanner|manufacturer|model|field strength|protocol|modality|series|"
    r"hypertension|diabetes|proc(edur\w*)?|cost|charge|amount|split|fold|slice)\b"
)
# These are harmless only when merely named: `record_id`, but not `record_valid`.
_OF_THE_RECORD = (
    r"\b(index|row|priority|primary|principal|claim|episode|case|record|admission|stay|practice|"
    r"encounter|first|last|doctor|physician|provider|consultant|clinician|\w*arzt|recorder|"
    r"asserter|reviewer|rater|ward|department|clinic|specialty|hospital|site|session|visit)\b"
)
_MERELY_NAMING = re.compile(
    rf"{_OF_THE_RECORD}|\b(\d+|ids?|no|nr|num|number|code|coding|cd|key|reference|display|text|"
    r"label|of|is|flag|ind|indicator|patient|subject|study|mri?|scan|diagnosis|diag|dx|condition|"
    r"line|occurrence|detail|concept|source|value|care|attending|referring|ordering|length|body|"
    r"location)\b|\s"
)
_HARMLESS = re.compile(f"{_ANOTHER_TOPIC}|{_OF_THE_RECORD}")
_IDENTIFIER = re.compile(r"\b(ids?|uu?id|reference|key|number|nr)\b")
_HARMLESS_DATE = re.compile(
    r"\b(end|stop|export\w*|extract\w*|birth|death|meta|period start|start datetime)\b"
)
_RESOLVED = re.compile(r"\b(abatement|resolved|resolution)\b")
_TIME = re.compile(r"\b(time\w*|year|month|quarter|period|days?)\b|offset")
_TIME_OF_DIAGNOSIS = re.compile(r"\b(age|years|months)\b.*\b(diag|dx)|\b(diag\w*|dx) age\b")
_AGE = re.compile(r"(?!.*(death|onset|diag|dx|mother|father|parent))(.* )?age( |at|$)")
_OF_A_RELATIVE = re.compile(r"famil|mother|father|parent|sibling|^fh")
_AFFIRMS = re.compile(r"^(is|diagnosis|dx|ad)?(confirmed|verified|gesichert)$")

# Each question about a column: what is unclear, and the likely answers. Any other role is accepted.
_Question = tuple[str, tuple[str, ...]]
_IS_IT_A_LABEL = (
    "looks like a label, but its heading doesn't say which kind (--diagnosed-column and "
    "--stage-column name one).",
    ("diagnosed", "stage", "code", "ignore"),
)
_WHICH_DATE = (
    "holds dates, and could date a diagnosis, a scan or a birth. If it dates only one of a row's "
    "diagnoses, give each a row of its own, with a diagnosis_date.",
    (*columns.DATES, "ignore"),
)
_IS_IT_A_TIME = (
    "may say when a diagnosis was made, which may be long after the scan. To have that count, give "
    "dates in a column called diagnosis_date.",
    ("diagnosis_date", "ignore"),
)
_WHICH_AGE = ("holds ages. Are they those at the scan?", ("age_at_scan", "age", "ignore"))


def settle_columns(
    table: MappedTable, cases: Sequence[int], codebook: Codebook, strict: bool, label_named: bool
) -> list[Column]:
    """Decide or ask about each column with no role. Returns those that look like a second label.

    `cases` are the rows whose label counts for something. Unless `strict`, a column is asked
    about only if its heading or its cells show what it could change.
    """
    labelled, spare_labels = label_named or table.with_role(*columns.LABELS, "verdict"), []
    for column in (one for one in table.unused() if one.heading or any(one.cells)):
        role, address = _propose(column, cases, strict), column.address("columns")
        if role != "description" and _looks_like_label(column, codebook):
            if not labelled or ("code" in table.roles and not _could_be_second_label(column)):
                role = _IS_IT_A_LABEL
            elif role in ("note", "ignore"):
                spare_labels.append(column)
        # Any answer of the user's was taken already, unless an option overrules it.
        if isinstance(role, str):
            table.roles.setdefault(role, []).append(column)
            decision = Decision(
                address, role, columns.ROLES, provisional=role in ("ignore", "note")
            )
        else:
            decision = Decision(address, None, role[1], f"the column '{column.name}' {role[0]}")
            if "status" in decision.choices:
                _offer_values(column, cases)
        table.mapping.decisions[address] = decision
    return spare_labels


def _propose(column: Column, cases: Sequence[int], strict: bool) -> str | _Question:
    """A column's role, or else the question to ask about it."""
    table, heading, coded = column.table, column.words, "code" in column.table.roles
    if table.is_adni or "verdict" in table.roles:
        return "ignore"  # their columns are documented
    texts = {text for text in column.rows_by_value(cases) if not parsing.is_blank(text)}
    is_identifier = _IDENTIFIER.search(heading)
    if columns.holds_dates(column) and not (is_identifier or _is_measure(column)):
        return "ignore" if _is_harmless_date(column, texts) else _WHICH_DATE
    if strict and _could_time_a_diagnosis(column, texts):
        return _IS_IT_A_TIME
    has_ages = table.with_role("age", "age_at_scan", "birth_date")
    if _AGE.match(heading) and not has_ages and column.mostly(parsing.age):
        return _WHICH_AGE
    apart = _ABOUT_NO_DIAGNOSIS.search(heading) and not _TAKES_BACK.search(heading)
    if apart or (_OF_A_RELATIVE.search(heading) and not coded):
        return "ignore"
    # A harmless heading is no excuse for a cell that says `cancelled`.
    harmless = "note" if strict and any(map(wording.is_doubted, texts)) else "ignore"
    if _ANOTHER_STATUS.search(heading):
        return harmless
    if cases and (_STATUS.search(heading) or wording.status_counts(heading) is False):
        return "note" if _repeats_omop_status(column, cases) else "status"
    titles = 2 * sum("alzh" in text.casefold() for text in texts) >= max(len(texts), 1)
    if coded and not _NOTE.search(heading) and (titles or _DESCRIPTION.search(heading)):
        return "description"
    if texts and all(wording.status_counts(text) is not None for text in texts):
        return "status"
    if cases and (_NOTE.search(heading) or _could_be_second_label(column)):
        return "note"
    merely_named = re.search(_OF_THE_RECORD, heading) and not _MERELY_NAMING.sub("", heading)
    if not texts or merely_named or re.search(_ANOTHER_TOPIC, heading):
        return harmless
    if is_identifier and len(set(column.cells)) >= min(_FEW_VALUES, len(table.rows)):
        return "ignore"
    if strict and _has_few_values(column, cases):
        problem = f"could qualify a diagnosis. Beside one, it holds {_tally(column, cases)}."
        return problem, ("status", "ignore")
    return "note"


def _is_measure(column: Column) -> bool:
    """Whether short numbers are volumes, say, which can look like years."""
    numbers = all(parsing.number(cell) is not None and len(cell) < 7 for cell in column.filled)
    return numbers and not re.search("date|year|datum|jahr|dt$", column.words)


def _is_harmless_date(column: Column, beside_cases: Collection[str]) -> bool:
    table, heading = column.table, column.words
    lacking = {"birth_date", "death_date", "follow_up_end"} - table.roles.keys()
    if re.search("|".join(("diag|dx", *(columns.DATE_HEADINGS[r] for r in lacking))), heading):
        return False
    if _RESOLVED.search(heading):  # a resolved diagnosis doesn't count, as a status would say
        return not beside_cases or any("status" in key for key in table.keys)
    return bool(_HARMLESS_DATE.search(heading))


def _could_time_a_diagnosis(column: Column, beside_cases: Collection[str]) -> bool:
    """Whether numbers such as days or an age are all that a table says of when it was made."""
    dated = column.table.with_role(*columns.DIAGNOSIS_DATES, "date", "days")
    timed = _TIME.search(column.words) and not _HARMLESS.search(column.words)
    numbers = beside_cases and None not in map(parsing.number, beside_cases)
    return bool(numbers and not dated and (timed or _TIME_OF_DIAGNOSIS.search(column.words)))


def _repeats_omop_status(column: Column, cases: Sequence[int]) -> bool:
    concepts = column.table.find("condition_status_concept_id")
    if not concepts or column.key != "conditionstatussourcevalue":
        return False
    return not concepts.rows_by_value(cases).keys() <= {"", "0", "0.0"}


def _has_few_values(column: Column, cases: Sequence[int]) -> bool:
    own, few = column.rows_by_value(cases), len(set(column.cells)) <= _FEW_VALUES
    numbers = [parsing.number(text) for text in own if not parsing.is_blank(text)]
    repeated = len(own) <= min(_FEW_VALUES, len(column.table.people(cases)) / 3)
    # A measurement is neither small and whole, nor shared.
    coded = None in numbers or all(n is not None and n.is_integer() and n < 10 for n in numbers)
    return repeated or (coded and few)


def _tally(column: Column, cases: Sequence[int]) -> str:
    counted = sorted(column.rows_by_value(cases).items(), key=lambda one: -len(one[1]))
    shown = [
        f"'{text}' ({len(rows):,})"
        for text, rows in counted[:_MOST_VALUES_SHOWN]
        if not text or column.may_quote(text, rows)
    ]
    if unshown := len(counted) - len(shown):
        shown.append(f"values that are not shown, since they could be private ({unshown:,})")
    return ", ".join(shown)


def _looks_like_label(column: Column, codebook: Codebook) -> bool:
    if _OF_A_RELATIVE.search(column.key) or wording.is_doubted(column.heading.replace("_", " ")):
        return False
    if _could_be_second_label(column):
        return True
    harmless = (one.search(column.words) for one in (_HARMLESS, _ANOTHER_STATUS))
    if _ABOUT_NO_DIAGNOSIS.search(column.words) or (
        any(harmless) and not re.search(r"\b(icd|cause)", column.words)
    ):
        return False
    cells = set(column.filled)
    lettered = [cell for cell in cells if not re.fullmatch(r"\d{1,5}([.,]\d+)?", cell)]
    return 2 * sum(map(holds_code, lettered)) >= len(cells) and any(
        DIAGNOSED in codebook.meanings_in_any_system(cell) for cell in lettered
    )


def _could_be_second_label(column: Column) -> bool:
    def could_be_label(text: str) -> bool:
        in_words = is_recognised(text) or DEMENTIA_WORD.search(text) or parsing.is_yes_or_no(text)
        return bool(in_words) or parsing.number(text) in CDR_VALUES

    if DEMENTIA_WORD.search(column.words) or re.search("diagnos|^dx|cdr(?!s)|g30|f00", column.key):
        about_one = columns.ABOUT_A_LABEL.search(re.sub("status|type", "", column.key))
        return not about_one and column.mostly(could_be_label)
    return column.mostly(is_recognised) and any(map(DEMENTIA_WORD.search, column.filled))


def _offer_values(column: Column, cases: Sequence[int]) -> None:
    """List the values of a column that may be a status, so that one edit can answer all."""
    for text, rows in column.rows_by_value(cases).items():
        address, answer = column.address_of_value(text, rows), None if text else _COUNTS
        remark = f"Needed only if the column is a status. Rows: {len(rows):,}."
        decision = Decision(address, answer, (*_CHOICES, LEAVE_OUT), remark, optional=True)
        column.table.mapping.settle(decision)


def rows_in_doubt(column: Column, cases: Sequence[int]) -> set[int]:
    """The cases that a status or a note takes back. One with an open question is among them."""
    is_note, doubted = column in column.table.with_role("note"), set()
    values = set() if is_note else {text.upper() for text in set(column.cells)}
    for text, rows in column.rows_by_value(cases).items():
        if not is_note:
            counts = _counts(text, column, values)
        elif wording.may_correct(text):
            counts = None
        elif is_recognised(text) or parsing.is_yes_or_no(text) or not wording.is_doubted(text):
            continue
        elif _NOTE.search(column.words):
            counts = wording.status_counts(text)
        elif parsing.is_blank(text):
            continue
        else:
            counts = None  # the doubt may be about something else
        proposal = None if counts is None else _COUNTS if counts else _DOES_NOT_COUNT
        problem = "Does a diagnosis beside it count?"
        if column.settle_value(text, rows, _CHOICES, problem, proposal) != _COUNTS:
            doubted.update(rows)
    return doubted


def _counts(text: str, column: Column, values: set[str]) -> bool | None:
    """Whether a status lets a diagnosis count, given all the column's `values` in upper case."""
    key, affirms = column.key, bool(_AFFIRMS.match(column.key))
    if parsing.is_blank(text) and text.casefold() not in ("?", "unknown", "unk", "not known"):
        return None if affirms and any(map(parsing.is_yes_or_no, values)) else True
    if "conceptid" in key and parsing.number(text) == 0:
        return True  # OMOP's blank
    if parsing.is_yes_or_no(text):
        denies = wording.status_counts(re.sub("^is | flag$", "", column.words)) is False
        # A family history may be the row's, or only something else that is true of the person.
        unclear = _OF_A_RELATIVE.search(key) and parsing.yes_or_no(text)
        return parsing.yes_or_no(text) == affirms if (affirms or denies) and not unclear else None
    if text.upper() in _GERMAN_CERTAINTY:
        if "sicherh" in key or ({"G", "V"} & values and values <= {*"GVAZ", ""}):
            return _GERMAN_CERTAINTY[text.upper()]
        return (text.upper() == "A" and "status" in key and not {*"GVZWF"} & values) or None
    return wording.status_counts(text)
