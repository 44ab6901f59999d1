"""Decides which of a cohort's stages count as diagnosed and which as healthy."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from adpu.cohort.findings import Findings
from adpu.cohort.settings import LabelSettings
from adpu.errors import UserError
from adpu.records.rows import LabelRow, LabelTable, fields_in_tables
from adpu.records.stages import (
    DEMENTIA_WORD,
    OTHER_DISEASE,
    StageScale,
    is_free_text,
    is_recognised,
)

_NO_VERDICT = re.compile(
    r"\?|\b(pend|await|query|tb[acd]\b|to be|unclear|uncertain|unsure|undeterm|indeterm|defer|"
    r"inconclusive|unrated|unassessed|undiagnosed|unlabel|see |withdr|declin|refus|exclu|"
    r"n(o|ot|one)\b)",
    re.IGNORECASE,
)
_NONE = {"none", "nd"}  # no dementia, unless another stage says that
_MOST_STAGES_LISTED = 12


def resolve_scale(
    tables: Sequence[LabelTable],
    folder_rows: Sequence[LabelRow],
    settings: LabelSettings,
    findings: Findings,
    *,
    names_must_exist: bool,
) -> StageScale:
    """The cohort's stages and their roles. Another cohort's run may name stages that it lacks."""
    in_tables = fields_in_tables(tables)
    rows = [row for table in tables for row in table.rows]
    staged = rows if "stage" in in_tables else [*rows, *folder_rows]
    descriptions = {code: text for table in tables for code, text in table.descriptions.items()}
    scale = StageScale.of((row.stage for row in staged if row.stage), descriptions)

    def named(flag: str, names: Sequence[str]) -> frozenset[str]:
        for name in names:
            if names_must_exist and not scale.matching(name):
                message = f"{flag} {name} is not a stage in this cohort."
                if scale.names and is_recognised(name):
                    findings.warnings.append(message)
                else:
                    findings.stop(message, stages_found(scale))
        return frozenset(key for name in names for key in scale.matching(name))

    positive, healthy = named("--positive", settings.positive), named("--healthy", settings.healthy)
    diagnosed_is_given = "diagnosed" in in_tables or any(row.diagnosed for row in folder_rows)
    stages_are_given = "stage" in in_tables or any(row.stage for row in folder_rows)
    # A run's stage names may mean nothing in another cohort, where the defaults then apply.
    default_positive = not (settings.positive if names_must_exist else positive)
    default_healthy = not (settings.healthy if names_must_exist else healthy)
    unknown = scale.names.keys() - scale.meanings.keys() - descriptions.keys() - healthy
    unclear = list(filter(_might_be_alzheimers, scale.in_order(unknown)))
    scale = _without_unread(scale, positive, healthy, descriptions)
    if default_positive and stages_are_given and not diagnosed_is_given:
        if unclear and names_must_exist:
            findings.stop(
                f"Stages that speak of dementia in words that adpu doesn't know: {len(unclear):,}. "
                "Correct them, or name every stage that counts as diagnosed with --positive.",
                f"They are: {_quoted(unclear)}.",
            )
        if positive := scale.dementia() - healthy:
            findings.notes.append(
                f"Mild dementia and worse count as diagnosed: {scale.listed(positive)}. "
                "Choose other stages with --positive."
            )
    if default_healthy:
        healthy = scale.ranked_between(0, 0) - positive
    if both := positive & healthy:
        raise UserError(
            f"{', '.join(scale.in_order(both))} is given to both --positive and --healthy. "
            "Keep it in one."
        )
    scale = replace(scale, positive=positive, healthy=healthy)
    _explain_reference(scale, findings)
    return scale


def _might_be_alzheimers(name: str) -> bool:
    other = OTHER_DISEASE.search(name) and not re.search(r"alzh|(?<!non.)\bad\b", name, re.I)
    coded = re.search(r"\b(G30|F00|331\.?0)", name, re.I)
    return bool(coded or (DEMENTIA_WORD.search(name) and not other))


def _without_unread(
    scale: StageScale, positive: frozenset[str], healthy: frozenset[str], keyed: Mapping[str, str]
) -> StageScale:
    """Drop what is no stage, such as `pending`, which would otherwise count as diseased."""
    named, known = positive | healthy, scale.meanings.keys() - _NONE
    own_words = not known or bool(named - scale.meanings.keys())

    def is_stage(key: str, name: str) -> bool:
        if key in named or key in known or key in keyed:
            return True
        if key in _NONE:
            return not healthy and scale.ranked_between(0, 0) <= _NONE
        if _NO_VERDICT.search(name) or is_free_text(name):
            return False
        return own_words or bool(OTHER_DISEASE.search(name) or DEMENTIA_WORD.search(name))

    names = {key: name for key, name in scale.names.items() if is_stage(key, name)}
    meanings = {key: meaning for key, meaning in scale.meanings.items() if key in names}
    return StageScale(names, meanings, written=scale.in_order(scale.names))


def stages_found(scale: StageScale) -> str:
    """List the stages as the table writes them: for an error alone, since it quotes cells."""
    if not (names := scale.written or scale.in_order(scale.names)):
        return "No stages were found; name their column with --stage-column."
    return f"The stages found are: {_quoted(names)}."


def _quoted(names: Sequence[str]) -> str:
    more = ", and more" if len(names) > _MOST_STAGES_LISTED else ""
    return ", ".join(name[:40] for name in names[:_MOST_STAGES_LISTED]) + more


def _explain_reference(scale: StageScale, findings: Findings) -> None:
    if scale.healthy:
        others = scale.listed(scale.names.keys() - scale.healthy)
        findings.notes.append(
            f"For evaluation only, healthy means {scale.listed(scale.healthy)}"
            + (f"; every other stage counts as diseased ({others})." if others else ".")
        )
    elif scale.names.keys() - scale.meanings.keys() - scale.positive:
        findings.warnings.append(
            "No stage is known to be healthy, so all count as diseased in evaluation. "
            "If one is healthy, name it with --healthy; adpu inspect lists them."
        )


def ways_to_diagnose(tables: Sequence[LabelTable]) -> str:
    if any("code" in table.columns for table in tables):
        return "Check --code, --id-column, and the dates of the codes and the scans."
    return (
        "Give --labels a list of the diagnosed IDs or a table with a column called diagnosed, "
        "stage or code (--diagnosed-column and --stage-column name others), or put the scans in "
        "folders called diagnosed and unlabelled."
    )
