"""Options that several commands share, and how options map onto the config file."""

from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from adpu.cohort.settings import Sources


def _text(meaning: str, metavar: str = "NAME") -> Any:
    return Option(help=meaning, metavar=metavar, show_default=False)


RunPath = Annotated[Path, Argument(metavar="RUN", help="A run folder.", show_default=False)]
MriDir = Annotated[Path, _text("The folder of scans: DICOM, NIfTI or pictures.", "DIR")]
Out = Annotated[Path, _text("A new folder for the results.", "DIR")]
ConfigFile = Annotated[Path | None, _text("A TOML file of settings, or 'paper'.", "FILE")]
Device = Annotated[str | None, _text("auto (the default), cpu, cuda or cuda:N.")]
Seed = Annotated[int | None, _text("Decides the folds and all else that is random.", "N")]
Epochs = Annotated[int | None, _text("Passes over the cohort, warm-up included.", "N")]
Weights = Annotated[str | None, _text("The backbone's pretrained .safetensors file.", "FILE")]
FlagTop = Annotated[int | None, _text("Flag the N highest-scoring undiagnosed people.", "N")]
Recall = Annotated[float | None, _text("Flag enough to catch this share of known cases.", "R")]
AsOf = Annotated[str | None, _text("Use only what was known then, as in 2020-12-31.", "DATE")]

_Names = list[str] | None
_COHORT_OPTIONS = {
    "labels": Annotated[list[Path] | None, _text("A CSV, TSV or xlsx table. Repeatable.", "TABLE")],
    "positive": Annotated[_Names, _text("A stage that counts as diagnosed. Repeatable.", "STAGE")],
    "healthy": Annotated[_Names, _text("A reference negative stage. Repeatable.", "STAGE")],
    "code": Annotated[_Names, _text("A code that diagnoses, in place of Alzheimer's.", "CODE")],
    "exclude_code": Annotated[_Names, _text("Leave out people with this code.", "CODE")],
    "min_codes": Annotated[int | None, _text("A case needs codes on this many days.", "N")],
    "other_dementia_overrules": Annotated[
        bool | None,
        Option("--other-dementia-overrules", help="No case if another dementia is coded last."),
    ],
    "mapping": Annotated[Path | None, _text("The mapping.toml from inspect, answered.", "FILE")],
    "min_age": Annotated[float | None, _text("Leave out younger people.", "YEARS")],
    "max_age": Annotated[float | None, _text("Leave out older people.", "YEARS")],
    "id_column": Annotated[str | None, _text("The table's column of participant IDs.")],
    "path_column": Annotated[str | None, _text("The table's column of file paths.")],
    "diagnosed_column": Annotated[str | None, _text("The table's column of diagnoses.")],
    "stage_column": Annotated[str | None, _text("The table's column of stages.")],
    "confirmed_healthy_column": Annotated[str | None, _text("A column of the known healthy.")],
    "sheet": Annotated[str | None, _text("The workbook's sheets to read, with commas between.")],
    "date_order": Annotated[str | None, _text("dmy or mdy, for dates like 01/02/2024.", "ORDER")],
    "label_window_days": Annotated[int | None, _text("Most days from a scan to its label.", "N")],
    "accept_missing_scans": Annotated[
        bool | None, Option("--accept-missing-scans", help="Go on if a diagnosed ID has no scan.")
    ],
    "verdicts_as_diagnosed": Annotated[
        bool | None,
        Option("--verdicts-as-diagnosed", help="Count 'diseased' verdicts as diagnosed."),
    ],
    "series": Annotated[_Names, _text("Use the series that match. Repeatable.", "PATTERN")],
    "exclude_series": Annotated[_Names, _text("Leave out series that match.", "PATTERN")],
    "analyze_orientation": Annotated[
        str | None, _text("Analyze files' axes, such as ASL.", "AXES")
    ],
    "pseudonym_key": Annotated[Path | None, _text("Replace IDs by pseudonyms under it.", "FILE")],
}

_SECTIONS = {
    "labels": (
        *("positive", "healthy", "id_column", "path_column", "diagnosed_column", "stage_column"),
        *("confirmed_healthy_column", "sheet", "date_order", "window_days"),
        *("accept_missing_scans", "verdicts_as_diagnosed"),
    ),
    "scans": ("series", "exclude_series", "analyze_orientation"),
    "network": ("backbone", "weights"),
    "learner": ("epochs", "initial_prior"),
}
_TOP_LEVEL = (
    *("split", "folds", "repeats", "prior", "prior_from", "diagnosed_at_random"),
    *("hide_diagnosed", "shuffle_labels", "seed", "device", "flag_top", "recall"),
    *("codes", "exclude_codes", "min_age", "max_age", "as_of"),
    *("min_codes", "other_dementia_overrules"),
)
_SETTING_OF = {"label_window_days": "window_days", "code": "codes", "exclude_code": "exclude_codes"}


def changes_from(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A command's arguments in the shape of the config file; None where one was not given."""
    given = {_SETTING_OF.get(name, name): value for name, value in arguments.items()}
    return {name: given.get(name) for name in _TOP_LEVEL} | {
        section: {name: given.get(name) for name in names} for section, names in _SECTIONS.items()
    }


def sources_from(mri_dir: Path, cohort: Mapping[str, Any]) -> "Sources":
    from adpu.cohort.settings import Sources

    tables = tuple(cohort["labels"] or ())
    return Sources(mri_dir, tables, cohort["pseudonym_key"], cohort["mapping"])


def reads_a_cohort(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command, as `**cohort`, the options that say how scans and tables are read."""
    own = [one for one in signature(command).parameters.values() if one.name != "cohort"]
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _COHORT_OPTIONS.items()
    ]
    command.__signature__ = Signature(own + added)  # type: ignore[attr-defined]
    command.__annotations__ |= _COHORT_OPTIONS
    return command
