"""Turns the shared options into command-line ones, and shows the experts' apart in `--help`."""

import os
from collections.abc import Callable, Mapping
from copy import copy
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument
from typer.core import TyperCommand

from adpu.errors import UserError
from adpu.workflows import options
from adpu.workflows.options import usual

if TYPE_CHECKING:
    from adpu.cohort.settings import Purpose, Sources
    from adpu.settings import Settings

RunPath = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
MriDir = Annotated[Path, usual("The folder of scans: DICOM, NIfTI or pictures.", "DIR")]
MriDirOrFile = Annotated[Path, usual("The folder of scans, or one scan's file.", "DIR")]
Out = Annotated[Path, usual("A new folder for the results.", "DIR")]
ConfigFile = Annotated[Path | None, options.expert("A TOML file of settings.", "FILE")]

_TYPED_AS: dict[Any, Any] = {
    options.PathLike: Path,
    options.Configuration: Path,
    options.Tables: list[Path],
    options.Texts: list[str],
    options.Date: str,
}


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Spell a command's `**options` out for Typer. One that is not given is None."""
    parameters = [one for one in signature(command).parameters.values() if one.name != "options"]
    for name, (kind, declared) in options.options_of(command).items():
        if kind is bool:  # with no --no-… twin
            declared = copy(declared)
            declared.default = "--" + name.replace("_", "-")
        hint: Any = Annotated[_TYPED_AS.get(kind, kind) | None, declared]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=hint))
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {one.name: one.annotation for one in parameters}
    return command


def checked(
    mri_dir: Path, out: Path | None, given: Mapping[str, Any], settings: "Settings", use: "Purpose"
) -> "Sources":
    """Report a mistake in a path or a table before torch is imported, which takes seconds."""
    from adpu.cohort.tables import check_tables

    if not os.path.lexists(mri_dir):
        raise UserError(
            f"{mri_dir} does not exist. Give --mri-dir the folder that holds the scans."
        )
    check_tables(sources := options.sources_from(mri_dir, given), settings, use)
    if out:
        from adpu.runs.files import require_unused  # last, since it imports pandas

        require_unused(out)
    return sources


class ExpertOptionsApart(TyperCommand):
    def format_options(self, context: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {"Arguments": [], "Options": [], options.EXPERT: []}
        for one in self.get_params(context):
            heading = getattr(one, "rich_help_panel", None) or f"{one.param_type_name.title()}s"
            sections[heading] += filter(None, [one.get_help_record(context)])
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
