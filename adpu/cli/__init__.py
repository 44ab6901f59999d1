"""The `adpu` command. Its exit status is 0 on success, 2 for the user's mistake, else 1."""

import signal
import sys
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from adpu import __version__
from adpu.cli import benchmark, coverage, machine, review, runs, training
from adpu.cli.options import ExpertOptionsApart
from adpu.errors import TrainingError, UserError

_INTERRUPTED = 130  # how Typer reports a KeyboardInterrupt

_COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Commands for a study": (
        *(training.demo, training.inspect, training.train, review.review, runs.audit, runs.flag),
        *(runs.report, runs.predict, runs.evaluate, training.measure),
    ),
    "Commands for experts": (review.explain, runs.export, training.preprocess, machine.doctor),
    "Commands that validate adpu itself": (
        *(benchmark.benchmark, benchmark.study, coverage.coverage, machine.speed),
    ),
}


class _UnderHeadings(TyperGroup):
    def format_commands(self, context: Any, formatter: Any) -> None:
        for heading, commands in _COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(one.__name__, one.__doc__ or "") for one in commands])


# Typer's own tracebacks print local variables, which can hold patient data.
app = typer.Typer(
    cls=_UnderHeadings,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in chain(*_COMMANDS.values()):
    app.command(cls=ExpertOptionsApart)(command)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Learn from a few diagnosed brain MRIs and many undiagnosed. For research, not diagnosis."""
    if version:
        print(f"adpu {__version__}")
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    # A scheduler's SIGTERM is treated as Ctrl-C.
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="adpu")
    except (UserError, TrainingError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            print("Stopped.", file=sys.stderr)
            return 1
        return int(stop.code or 0)
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)
    return 0
