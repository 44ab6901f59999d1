"""Strips a run's summary and settings of all text that a user or a hospital's files supplied.

Text stays behind unless it is listed here as adpu's own, so a field added later is safe.
"""

import datetime
import re
from collections.abc import Callable
from typing import Any, TypeVar, get_args

from pydantic import BaseModel

from adpu.evaluate.cautions import with_audit
from adpu.evaluate.summarise import run_cautions
from adpu.evaluate.summary import Summary
from adpu.records.stages import is_recognised
from adpu.runs.folder import RunFolder, settings_of, summary_of
from adpu.runs.verdicts import audit_results
from adpu.score.people import SMALLEST_GROUP
from adpu.settings import Settings

Model = TypeVar("Model", bound=BaseModel)

_OWN_TEXT = {
    *("score_meaning", "kind", "split", "hardware", "note", "assumption", "why_not", "withheld"),
    *("variables", "versions", "fingerprints", "backbone", "adjusted_for", "plan"),
}
_OWN_KEYS = {
    *("metrics", "metrics_among_undiagnosed", "rivals", "estimates", "bands", "subgroups"),
    *("label_mismatches", "rows", "versions", "fingerprints", "groups", "other_diagnoses"),
    *("people_left_out", "characteristics", "false_alarms_by_decade"),
    "sensitivity_at_90_specificity",
}
_OWN_LEVELS = re.compile(r"F|M|not recorded|all others|under \d{1,3}|\d{1,3} and over")
_ICD_CODE = re.compile(r"[A-Z]\d{1,2}(\.?\d{1,3})?|\d{3}(\.?\d{1,2})?")
_GRADE = re.compile(r"\d([.,]\d{1,2})?")  # as on the CDR


def shareable_settings(settings: Settings) -> Settings:
    """Strip the settings, but for standard stages and codes, which keep their roles elsewhere."""
    roles = {
        role: [name for name in getattr(settings.labels, role) if _is_standard(name)]
        for role in ("positive", "healthy")
    }
    codes = {
        role: [code for code in getattr(settings, role) if _ICD_CODE.fullmatch(code)]
        for role in ("codes", "exclude_codes")
    }
    return _without_text(settings, str).changed({"labels": roles, **codes})


def shareable_summary(run: RunFolder) -> Summary:
    """Strip the summary. Warnings are made again from the figures, or else only counted."""
    summary, settings = with_audit(summary_of(run), audit_results(run.path)), settings_of(run)
    people = None if summary.exported else run.participants
    numbered = {name: f"stage {place}" for place, name in enumerate(summary.stages, 1)}

    def stage_name(name: str) -> str:
        return (
            name if _is_standard(name) else numbered.setdefault(name, f"stage {len(numbered) + 1}")
        )

    if frozen := summary.frozen:  # the report shows none of these, and they have small groups
        parts: dict[str, Any] = {"confounds": None, "other_diagnoses": {}, "later_diagnosis": None}
        summary = summary.model_copy(update={"frozen": frozen.model_copy(update=parts)})
    shared = _without_text(summary, stage_name)
    shared.cohort.exclusions.clear()
    if left_out := sum(summary.cohort.exclusions.values()):
        shared.cohort.exclusions["for any reason"] = left_out
    if confounds := shared.confounds:
        for variable, levels in confounds.subgroups.items():
            kept = [(name, one) for name, one in levels.items() if one.n >= SMALLEST_GROUP]
            confounds.subgroups[variable] = {
                name
                if variable in ("age", "sex") and _OWN_LEVELS.fullmatch(name)
                else f"{variable} {number}": one
                for number, (name, one) in enumerate(kept, start=1)
            }
    for name, one in summary.other_diagnoses.items():
        if one.n < SMALLEST_GROUP:
            del shared.other_diagnoses[name]
    if any(one.n < SMALLEST_GROUP for one in shared.characteristics.values()):
        shared.characteristics.clear()
    if (later := shared.later_diagnosis) and later.flagged_cases < SMALLEST_GROUP:
        waits = dict.fromkeys(("median_lead_time_days", "median_days_from_scan"))
        shared = shared.model_copy(update={"later_diagnosis": later.model_copy(update=waits)})
    shared.warnings.extend(run_cautions(shared, settings, people))
    if others := set(summary.warnings) - set(run_cautions(summary, settings, people)):
        shared.warnings.append(
            f"The run has {len(others)} more warning(s), which may quote its scans or tables and "
            "so stay in its own report. Ask for them before relying on these figures."
        )
    return shared


def _is_standard(stage: str) -> bool:
    return is_recognised(stage) or bool(_GRADE.fullmatch(stage))


def _without_text(model: Model, stage_name: Callable[[str], str]) -> Model:
    def cleaned(name: str, value: Any) -> Any:
        if isinstance(value, BaseModel):
            return _without_text(value, stage_name)
        if isinstance(value, list | tuple):
            return [cleaned(name, one) for one in value]
        if not isinstance(value, dict):
            return value
        keys = [f"{name} {number}" for number in range(1, len(value) + 1)]
        if name in _OWN_KEYS or name.startswith("stages"):
            keys = list(value if name in _OWN_KEYS else map(stage_name, value))
        return {key: cleaned(name, one) for key, one in zip(keys, value.values(), strict=True)}

    fields = {}
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        if name in _OWN_TEXT or not _holds_text(field.annotation):
            if name in model.model_fields_set:
                fields[name] = cleaned(name, value)
        elif field.is_required():
            fields[name] = type(value)() if isinstance(value, str | list | tuple | dict) else None
    return type(model).model_validate(fields)


def _holds_text(annotation: Any) -> bool:
    """Tell whether a type can hold text or a date, other than in a dictionary's keys."""
    parts = get_args(annotation)[getattr(annotation, "__origin__", None) is dict :]
    return annotation in (str, Any, datetime.date) or any(map(_holds_text, parts))
