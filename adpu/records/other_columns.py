"""The columns that have no usual heading: is each a qualifier, harmless, or a question?"""

import re
from collections.abc import Sequence

from adpu.records import columns, parsing, statuses, wording
from adpu.records.codes import DIAGNOSED, Codebook, holds_code
from adpu.records.mapped_table import MappedTable
from adpu.records.mapping import Decision
from adpu.records.stages import CDR_VALUES, DEMENTIA_WORD, is_recognised
from adpu.records.tables import Table, column_key

_FEW_VALUES = 20
_MOST_VALUES_SHOWN = 5

# These are matched against a heading's words, in lower case with spaces between.
_ABOUT_SOMETHING_ELSE = re.compile(
    r"\b(marital|civil|smok\w*|vital|employment|insurance|report|exam|scan|study|order|"
    r"discharge|visit|encounter|admission|patient|resource) (status|type|class)\b|"
    r"\b(indication|reason for|system|version|meta|redcap|complete)\b|\b(type|source) concept id"
)
_STATUS = re.compile(
    r"status|certain|sicherh|qualif|verif|confirm|confiden|suspect|rule[ds]? ?out|negat|verdacht|"
    r"\b(diag\w*|dx) ?(type?|art)\b|modifier"
)
_DESCRIPTION = re.compile(
    r"desc|display|bezeichnung|libell|\b(text|term|title|rubric)\b|^diagnos\w*( \d+)?$|"
    r"\b(diag\w*|dx|icd|code|concept|condition|problem)\b.*name"
)
_NOTE = re.compile(r"\b(notes?|comments?|remarks?|bemerkung\w*|kommentar|stop reason)\b")
_HARMLESS = re.compile(
    r"\b(index|row|seq\w*|rank|position|priority|primary|principal|poa|on admission|claim|episode|"
    r"case|record|admission|stay|practice|"
    r"accession|mrn|encounter|\w*name|first|last|initials|address|street|city|zip|post ?code|phone|"
    r"e ?mail|doctor|physician|provider|consultant|clinician|\w*arzt|recorder|asserter|reviewer|"
    r"rater|ward|department|clinic|specialty|hospital|site|country|region|race|ethnic\w*|language|"
    r"marital|insur\w*|payer|smok\w*|alcohol|hand\w*|educ\w*|ses|occupation|age|sex|gender|weight|"
    r"height|bmi|apoe\w*|mmse|moca|adas\w*|faq|gds|npi|cdr\w*|severity|volume|e ?tiv|icv|"
    r"n ?wbv|asf|birth|death|dead|deceased|died|"
    r"scanner|manufacturer|model|field strength|protocol|modality|series|hypertension|diabetes|"
    r"proc\w*|cost|charge|amount|split|fold|slice|session|visit)\b"
)
_IDENTIFIER = re.compile(r"\b(ids?|uu?id|reference|key|number|nr)\b")
_HARMLESS_DATE = re.compile(
    r"\b(end|stop|abatement|resolved|resolution|export\w*|extract\w*|birth|death|meta|period start|"
    r"start datetime)\b"
)
# The answers that a question suggests. Any other role is accepted too.
_LABEL_ROLES = ("diagnosed", "stage", "code", "ignore")
_DATE_ROLES = (*columns.DATES, "ignore")
_OTHER_ROLES = ("status", "ignore")
_LIKE_A_LABEL = (
    "looks like a label, but its heading doesn't say which kind (--diagnosed-column and "
    "--stage-column name one)."
)
_OF_A_RELATIVE = re.compile(r"famil|mother|father|parent|sibling|^fh")


def settle_columns(
    mapped: MappedTable, cases: Sequence[int], codebook: Codebook, strict: bool, label_named: bool
) -> list[int]:
    """Decide or ask about each column with no role. Returns those that look like a second label.

    `cases` are the rows whose label counts for something. Unless `strict`, a column is asked
    about only if its heading or its cells show what it could change.
    """
    table, roles = mapped.table, mapped.roles
    labelled = label_named or bool(roles.keys() & {*columns.LABELS, "verdict"})
    spare_labels = []
    for column in mapped.unused():
        address = mapped.address("columns", mapped.headings[column])
        if address not in mapped.mapping.decisions:
            continue  # an empty column
        role, problem = _propose(mapped, column, cases, strict)
        likely = _DATE_ROLES if columns.holds_dates(table, column) else _OTHER_ROLES
        if role != "description" and _looks_like_label(table, column, codebook):
            if not labelled or ("code" in roles and not _could_be_second_label(table, column)):
                role, problem, likely = None, _LIKE_A_LABEL, _LABEL_ROLES
            elif role in ("note", "ignore"):
                spare_labels.append(column)
        remark = "" if role else f"the column '{address[-1]}' {problem}"
        provisional = role in ("ignore", "note")
        # Any answer of the user's was taken already, unless an option overrules it.
        mapped.mapping.decisions[address] = Decision(
            address, role, columns.ROLES if role else likely, remark, provisional=provisional
        )
        if role:
            roles.setdefault(role, []).append(column)
        elif likely == _OTHER_ROLES:
            statuses.offer_values(mapped, column, cases)
    return spare_labels


def _propose(
    mapped: MappedTable, column: int, cases: Sequence[int], strict: bool
) -> tuple[str | None, str]:
    """A role, or else what is unclear."""
    table, roles = mapped.table, mapped.roles
    heading, coded = _words(table.columns[column]), "code" in roles
    is_identifier = _IDENTIFIER.search(heading)
    if columns.is_adni(table) or "verdict" in roles:
        return "ignore", ""  # their columns are documented
    if columns.holds_dates(table, column) and not (is_identifier or _is_measure(table, column)):
        wanted = re.search("diag|dx", heading) or columns.lacks_date_like(roles, heading)
        if _HARMLESS_DATE.search(heading) and not wanted:
            return "ignore", ""
        return None, (
            "holds dates, and could date a diagnosis, a scan or a birth. If it dates only one of "
            "a row's diagnoses, give each a row of its own, with a diagnosis_date."
        )
    texts = {text for text in mapped.rows_by_value(column, cases) if not parsing.is_blank(text)}
    if _ABOUT_SOMETHING_ELSE.search(heading):
        return "ignore", ""
    if cases and (_STATUS.search(heading) or wording.status_counts(heading) is False):
        return "note" if _repeats_omop_status(mapped, column, cases) else "status", ""
    titles = 2 * sum("alzh" in text.casefold() for text in texts) >= max(len(texts), 1)
    if coded and not _NOTE.search(heading) and (titles or _DESCRIPTION.search(heading)):
        return "description", ""
    if texts and all(wording.status_counts(text) is not None for text in texts):
        return "status", ""
    if not cases:
        return "ignore", ""
    if _OF_A_RELATIVE.search(heading) and not coded:
        return "ignore", ""
    if _NOTE.search(heading) or _could_be_second_label(table, column):
        return "note", ""
    if not texts or _HARMLESS.search(heading):
        return "ignore", ""
    if is_identifier and len(set(table.column(column))) >= min(_FEW_VALUES, len(table.lines)):
        return "ignore", ""
    if strict and _has_few_values(mapped, column, cases):
        return (
            None,
            f"could qualify a diagnosis. Beside one, it holds {_tally(mapped, column, cases)}.",
        )
    return "note", ""


def _words(heading: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", heading)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _is_measure(table: Table, column: int) -> bool:
    """A volume can look like a year, so short numbers are dates only if the heading says so."""
    cells = columns.filled_cells(table, column)
    numbers = all(parsing.number(cell) is not None and len(cell) < 7 for cell in cells)
    return numbers and not re.search("(?i)date|year|datum|jahr|dt$", table.columns[column])


def _repeats_omop_status(mapped: MappedTable, column: int, cases: Sequence[int]) -> bool:
    table = mapped.table
    concepts = table.find("condition_status_concept_id")
    if concepts is None or column_key(table.columns[column]) != "conditionstatussourcevalue":
        return False
    return not mapped.rows_by_value(concepts, cases).keys() <= {"", "0", "0.0"}


def _has_few_values(mapped: MappedTable, column: int, cases: Sequence[int]) -> bool:
    everyone = set(mapped.table.column(column))
    own = mapped.rows_by_value(column, cases)
    numbers = [parsing.number(text) for text in own if not parsing.is_blank(text)]
    repeated = len(own) <= min(_FEW_VALUES, len(mapped.people(cases)) / 3)
    if any(number is None for number in numbers):
        return repeated or len(everyone) <= _FEW_VALUES
    # A measurement is neither small and whole, nor shared.
    coded = all(number is not None and number.is_integer() and number < 10 for number in numbers)
    return repeated or (coded and len(everyone) <= _FEW_VALUES)


def _tally(mapped: MappedTable, column: int, cases: Sequence[int]) -> str:
    counted = sorted(mapped.rows_by_value(column, cases).items(), key=lambda one: -len(one[1]))
    shown = [
        f"'{text}' ({len(rows):,})"
        for text, rows in counted[:_MOST_VALUES_SHOWN]
        if not text or mapped.may_quote(column, text, rows)
    ]
    if unshown := len(counted) - len(shown):
        shown.append(f"values that are not shown, since they could be private ({unshown:,})")
    return ", ".join(shown)


def _looks_like_label(table: Table, column: int, codebook: Codebook) -> bool:
    heading = table.columns[column].replace("_", " ")
    if _OF_A_RELATIVE.search(column_key(heading)) or wording.is_doubted(heading):
        return False
    if _could_be_second_label(table, column):
        return True
    if _HARMLESS.search(_words(heading)) or _ABOUT_SOMETHING_ELSE.search(_words(heading)):
        return False
    cells = set(columns.filled_cells(table, column))
    lettered = [cell for cell in cells if not re.fullmatch(r"\d{1,5}([.,]\d+)?", cell)]
    return 2 * sum(map(holds_code, lettered)) >= len(cells) and any(
        DIAGNOSED in codebook.meanings_in_any_system(cell) for cell in lettered
    )


def _could_be_second_label(table: Table, column: int) -> bool:
    def could_be_label(text: str) -> bool:
        in_words = is_recognised(text) or DEMENTIA_WORD.search(text) or parsing.is_yes_or_no(text)
        return bool(in_words) or parsing.number(text) in CDR_VALUES

    heading = table.columns[column].replace("_", " ")
    key = column_key(heading)
    if DEMENTIA_WORD.search(heading) or re.search("diagnos|^dx|cdr(?!s)", key):
        about_one = columns.ABOUT_A_LABEL.search(re.sub("status|type", "", key))
        return not about_one and columns.mostly(table, column, could_be_label)
    return columns.mostly(table, column, is_recognised) and any(
        map(DEMENTIA_WORD.search, columns.filled_cells(table, column))
    )
