"""What a table says that its own numbers mean, as in `Diagnosis (0=AD, 1=control)`."""

import json
import re
from collections.abc import Mapping

from adpu.errors import UserError
from adpu.records import parsing
from adpu.records.mapped_table import Column
from adpu.records.stages import DEMENTIA_WORD, OTHER_DISEASE, StageScale, is_recognised, stage_key
from adpu.records.tables import Table

_WORDS = r"[^\W\d][^\d=,;/|()\[\]]*"
_FORMS = (
    rf"(?<![\w.])(?P<code>\d(?:\.5)?)(?:\s*[-=:–]\s*|\s+)(?!or\b|to\b)(?P<words>{_WORDS})",
    rf"(?P<words>{_WORDS})[=:]\s*(?P<code>\d(?:\.5)?)\b",
)
_NOT = re.compile(r"\b(no|not|non|without|absent|other|unknown|control|health|normal)", re.I)
_CASE = re.compile(r"\b(yes|case|patient|present|diagnosed|disease)", re.I)
_PLAIN_BRACKET = re.compile(
    r"((y|n|yes|no|ja|nein|oui|non|true|false|t|f|x|0|1|or|if|binary|flag|final|clinical|"
    r"confirmed|ad|alzheimer('?s)?|disease|dementia)\b|\W)*",
    re.IGNORECASE,
)


def legend_of(column: Column) -> dict[str, str]:
    """Each value's words, by `stage_key`: from the heading, a title that names it, or a sidecar."""
    table, heading, name = column.table.sheet, column.heading, column.key
    titles = [" ".join(row.cells) for row in (*table.above, *table.remarks)]
    about = [t for t in titles if name and name in re.sub(r"[\W_]", "", t.casefold()) and "=" in t]
    for text in (heading, *about):
        readings = [{m["code"]: m["words"].strip() for m in re.finditer(f, text)} for f in _FORMS]
        if legend := max(readings, key=len):
            return legend
    return _levels(table, heading)


def _levels(table: Table, heading: str) -> dict[str, str]:
    sidecar = table.path.with_suffix(".json")
    if table.path.suffix.casefold() != ".tsv" or not sidecar.is_file():
        return {}
    try:
        levels = json.loads(sidecar.read_bytes()).get(heading, {}).get("Levels", {})
        return {
            stage_key(code): str(text.get("Description", "") if isinstance(text, dict) else text)
            for code, text in levels.items()
        }
    except (OSError, ValueError, AttributeError) as error:
        raise UserError(
            f"{sidecar} is not a readable BIDS sidecar. Repair it, or copy {table.path.name} "
            "elsewhere and give that with --labels."
        ) from error


def yes_or_no(text: str, legend: Mapping[str, str], about_disease: bool) -> bool:
    """Read a cell as yes or no, by its column's legend if it has one."""
    words = legend.get(stage_key(text), text if about_disease and is_recognised(text) else None)
    if words is None:
        said = parsing.yes_or_no(text)
        opposite = "0" if said else "1"
        if opposite in legend and yes_or_no(opposite, legend, about_disease) == said:
            raise ValueError("The column's key doesn't give this value. Write yes or no.")
        return said
    if parsing.is_yes_or_no(words):
        return parsing.yes_or_no(words)
    if not about_disease:
        return parsing.yes_or_no(text)
    scale = StageScale.of([words], {})
    if scale.meanings:
        return bool(scale.dementia())
    if _NOT.search(words) or OTHER_DISEASE.search(words):
        return False
    if DEMENTIA_WORD.search(words) or _CASE.search(words):
        return True
    raise ValueError(
        "The column's key doesn't say if this means diagnosed. Write yes or no, with no key."
    )


def has_plain_heading(column: Column) -> bool:
    """Whether brackets leave a heading's meaning, unlike those of `Dementia (in a parent)`."""
    brackets = re.findall(r"[(\[](.*?)[)\]]", column.heading)
    return bool(legend_of(column)) or all(map(_PLAIN_BRACKET.fullmatch, brackets))
