"""Decides which of a cohort's stages count as diagnosed and which as healthy."""

import math
from collections.abc import Sequence
from dataclasses import replace

from adpu.cohort.findings import Findings
from adpu.cohort.labels.diagnoses import fields_in_tables
from adpu.cohort.labels.rows import LabelRow, LabelTable
from adpu.cohort.labels.stages import MILD_DEMENTIA, StageScale, is_recognised
from adpu.cohort.settings import LabelSettings
from adpu.errors import UserError

_MOST_STAGES_LISTED = 12


def resolve_scale(
    tables: Sequence[LabelTable],
    folder_rows: Sequence[LabelRow],
    settings: LabelSettings,
    findings: Findings,
    *,
    names_must_exist: bool,
) -> StageScale:
    """`names_must_exist` is off where the settings come from a run on another cohort."""
    in_tables = fields_in_tables(tables)
    rows = [row for table in tables for row in table.rows]
    staged = rows if "stage" in in_tables else [*rows, *folder_rows]
    descriptions = {code: text for table in tables for code, text in table.descriptions.items()}
    scale = StageScale.of((row.stage for row in staged if row.stage), descriptions)

    def named(flag: str, names: Sequence[str]) -> frozenset[str]:
        for name in names:
            if names_must_exist and not scale.matching(name):
                message = f"{flag} {name} is not a stage in this cohort. {stages_found(scale)}"
                if scale.names and is_recognised(name):
                    findings.warnings.append(message)
                else:
                    findings.stop(message)
        return frozenset(key for name in names for key in scale.matching(name))

    positive, healthy = named("--positive", settings.positive), named("--healthy", settings.healthy)
    diagnosed_is_given = "diagnosed" in in_tables or any(row.diagnosed for row in folder_rows)
    stages_are_given = "stage" in in_tables or any(row.stage for row in folder_rows)
    # A run's stage names may mean nothing in another cohort, where the defaults then apply.
    default_positive = not (settings.positive if names_must_exist else positive)
    default_healthy = not (settings.healthy if names_must_exist else healthy)
    if default_positive and stages_are_given and not diagnosed_is_given:
        positive = scale.ranked_between(MILD_DEMENTIA, math.inf) - healthy
        if positive:
            findings.notes.append(
                f"Mild dementia and worse count as diagnosed: {', '.join(scale.in_order(positive))}"
                ". Choose other stages with --positive."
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


def stages_found(scale: StageScale) -> str:
    names = scale.in_order(scale.names)
    if not names:
        return "No stages were found; name their column with --stage-column."
    more = ", and more" if len(names) > _MOST_STAGES_LISTED else ""
    return f"The stages found are: {', '.join(names[:_MOST_STAGES_LISTED])}{more}."


def _explain_reference(scale: StageScale, findings: Findings) -> None:
    if scale.healthy:
        others = scale.in_order(scale.names.keys() - scale.healthy)[:_MOST_STAGES_LISTED]
        findings.notes.append(
            f"For evaluation only, healthy means {', '.join(scale.in_order(scale.healthy))}"
            + (f"; every other stage counts as diseased ({', '.join(others)})." if others else ".")
        )
    elif scale.names.keys() - scale.meanings.keys() - scale.positive:
        findings.warnings.append(
            "No stage is known to be healthy, so all count as diseased in evaluation. "
            f"If one is healthy, name it with --healthy. {stages_found(scale)}"
        )
