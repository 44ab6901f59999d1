"""The options that the commands and the Python functions share, each declared once.

A function takes a group as `**options: Unpack[Group]`. An option changes the setting of its name.
"""

import datetime
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypedDict, Union, get_args

from typer import Option

if TYPE_CHECKING:
    from pandas import DataFrame

    from adpu.cohort.settings import Sources
    from adpu.settings import Config, Settings

EXPERT = "Options for experts"

PathLike = str | os.PathLike[str]
Table = Union[PathLike, "DataFrame"]
Tables = Table | Sequence[Table]
Texts = str | Sequence[str]
Date = str | datetime.date
Configuration = PathLike | Mapping[str, Any]

_NOT_SETTINGS = {
    *("labels", "mapping", "measures", "pseudonym_key", "config"),
    *("resume", "report", "recentre", "ids_unrelated"),
}


def usual(meaning: str, metavar: str | None = None, *spellings: str, panel: str = "") -> Any:
    return Option(*spellings, help=meaning, metavar=metavar, rich_help_panel=panel or None)


def expert(meaning: str, metavar: str | None = None, *spellings: str) -> Any:
    return usual(meaning, metavar, *spellings, panel=EXPERT)


Device = Annotated[str | None, usual("auto (the default), cpu, cuda or cuda:N.", "NAME")]
Seed = Annotated[int | None, expert("Decides the folds and all else that is random.", "N")]
Weights = Annotated[str | None, expert("The backbone's pretrained .safetensors file.", "FILE")]


class DeviceOption(TypedDict, total=False):
    device: Device


class ConfigOption(TypedDict, total=False):
    config: Annotated[Configuration, expert("A TOML file of settings, or 'paper'.", "FILE")]


class CohortOptions(TypedDict, total=False):
    labels: Annotated[Tables, usual("A CSV, TSV or xlsx table. Repeatable.", "TABLE")]
    mapping: Annotated[PathLike, usual("The mapping.toml from inspect, answered.", "FILE")]
    positive: Annotated[Texts, usual("A stage that counts as diagnosed. Repeatable.", "STAGE")]
    healthy: Annotated[Texts, usual("A reference negative stage. Repeatable.", "STAGE")]
    codes: Annotated[
        Texts, usual("A code that diagnoses, in place of Alzheimer's.", "CODE", "--code", "--codes")
    ]
    exclude_codes: Annotated[
        Texts,
        usual("Leave out people with this code.", "CODE", "--exclude-code", "--exclude-codes"),
    ]
    min_age: Annotated[float, usual("Leave out younger people.", "YEARS")]
    max_age: Annotated[float, usual("Leave out older people.", "YEARS")]
    pseudonym_key: Annotated[PathLike, usual("A secret that makes IDs pseudonyms.", "FILE")]
    min_codes: Annotated[int, expert("A case needs codes on this many days.", "N")]
    other_dementia_overrules: Annotated[bool, expert("No case if another dementia is coded last.")]
    id_column: Annotated[str, expert("The table's column of participant IDs.", "NAME")]
    path_column: Annotated[str, expert("The table's column of file paths.", "NAME")]
    diagnosed_column: Annotated[str, expert("The table's column of diagnoses.", "NAME")]
    stage_column: Annotated[str, expert("The table's column of stages.", "NAME")]
    confirmed_healthy_column: Annotated[str, expert("A column of the known healthy.", "NAME")]
    sheet: Annotated[str, expert("The workbook's sheets to read, with commas between.", "NAME")]
    date_order: Annotated[str, expert("dmy or mdy, for dates like 01/02/2024.", "ORDER")]
    label_window_days: Annotated[int, expert("Most days from a scan to its label.", "N")]
    accept_missing_scans: Annotated[bool, expert("Go on if a diagnosed ID has no scan.")]
    verdicts_as_diagnosed: Annotated[bool, expert("Count 'diseased' verdicts as diagnosed.")]
    series: Annotated[Texts, expert("Use the series that match. Repeatable.", "PATTERN")]
    exclude_series: Annotated[Texts, expert("Leave out series that match.", "PATTERN")]
    analyze_orientation: Annotated[str, expert("Analyze files' axes, such as ASL.", "AXES")]


class MeasureOptions(CohortOptions, DeviceOption, ConfigOption):
    pass


class PreprocessOptions(MeasureOptions, total=False):
    view: Annotated[str, expert("coronal or axial. By default, told from the scans.", "VIEW")]


class InspectOptions(PreprocessOptions, total=False):
    as_of: Annotated[Date, usual("Use only what was known then, as in 2020-12-31.", "DATE")]
    split: Annotated[str, expert("participant (the default), site, or given folders.", "BY")]


class ScoringOptions(CohortOptions, DeviceOption, total=False):
    measures: Annotated[Tables, usual("Your own volumes, for the score. Repeatable.", "TABLE")]


class NewScanOptions(ScoringOptions, total=False):
    recentre: Annotated[bool, expert("Re-centre the scores on these people, using no label.")]


class PredictOptions(NewScanOptions, total=False):
    report: Annotated[bool, usual("Write a printable page for each person.")]


class EvaluateOptions(NewScanOptions, total=False):
    ids_unrelated: Annotated[bool, usual("The same ID in both cohorts is not the same person.")]


class FlagOptions(TypedDict, total=False):
    flag_top: Annotated[int, usual("Flag the N highest-scoring undiagnosed people.", "N")]
    recall: Annotated[float, usual("Flag enough to catch this share of known cases.", "R")]


class LearnerOptions(DeviceOption, total=False):
    epochs: Annotated[int, expert("Passes over the cohort, warm-up included.", "N")]
    seed: Seed
    weights: Weights


class TrainOptions(InspectOptions, ScoringOptions, FlagOptions, LearnerOptions, total=False):
    prior: Annotated[float, usual("A known prevalence, the diagnosed included.", "SHARE")]
    diagnosed_at_random: Annotated[bool, usual("The diagnosed are a random draw of the diseased.")]
    resume: Annotated[bool, usual("Continue the stopped run in that folder.")]
    folds: Annotated[int, expert("5 by default; 1 is a single 20% holdout.", "N")]
    repeats: Annotated[int, expert("Split this often, to show the variation.", "N")]
    initial_prior: Annotated[float, expert("The prior during warm-up.", "SHARE")]
    prior_from: Annotated[str, expert("teacher (the default), pe, km1, km2, tice or cdmm.", "NAME")]
    backbone: Annotated[str, expert("Any timm backbone.", "NAME")]
    hide_diagnosed: Annotated[float, expert("Hide this share of the diagnoses.", "SHARE")]
    shuffle_labels: Annotated[bool, expert("A control that should score at chance.")]


def options_of(function: Callable[..., Any]) -> dict[str, tuple[Any, Any]]:
    """Give the type and the declaration of each of a function's `**options`, the usual first."""
    [group] = get_args(function.__annotations__["options"])
    declared = [(name, get_args(hint)) for name, hint in group.__annotations__.items()]
    return dict(sorted(declared, key=lambda one: one[1][1].rich_help_panel == EXPERT))


def changes_from(options: Mapping[str, Any]) -> dict[str, Any]:
    """Put the options that were given into the shape of the config file."""
    from adpu.settings import Settings

    defaults = Settings().model_dump()
    sections = {
        name: section
        for section, names in defaults.items()
        if isinstance(names, dict)
        for name in names
    }
    changes: dict[str, Any] = {}
    for option, value in options.items():
        if option not in _NOT_SETTINGS and value is not None:
            name = option.removeprefix("label_")
            in_section = name in sections and name not in defaults
            (changes.setdefault(sections[name], {}) if in_section else changes)[name] = value
    return changes


def config_from(options: Mapping[str, Any]) -> "Config":
    config = options.get("config")
    return config if isinstance(config, Mapping) else path_or_none(config)


def settings_from(options: Mapping[str, Any]) -> "Settings":
    from adpu.settings import read_settings

    return read_settings(config_from(options)).changed(changes_from(options))


def sources_from(mri_dir: PathLike, options: Mapping[str, Any]) -> "Sources":
    from adpu.cohort.settings import Sources

    return Sources(
        Path(mri_dir),
        labels=tuple(map(Path, options.get("labels") or ())),
        pseudonym_key=path_or_none(options.get("pseudonym_key")),
        mapping=path_or_none(options.get("mapping")),
        measures=tuple(map(Path, options.get("measures") or ())),
    )


def path_or_none(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
