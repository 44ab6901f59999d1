"""Messages and progress on stderr: a live bar on a terminal, plain lines in a log file."""

import datetime
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LOG_LINES = 15

# Without markup, brackets in a user's text stay text.
_console = Console(
    stderr=True,
    markup=False,
    highlight=False,
    emoji=False,
    soft_wrap=True,
    quiet=os.environ.get("RANK", "0") != "0",  # under torchrun, one process speaks for all
)


class Advance(Protocol):
    def __call__(self, done: int, total: int, status: str = "") -> None: ...


def say(text: str) -> None:
    _console.print(text)


def warn(text: str) -> None:
    _console.print(f"Warning: {text}", style="yellow")


def announce(notes: Iterable[str], warnings: Iterable[str] = ()) -> None:
    for note in notes:
        say(note)
    for warning in warnings:
        warn(warning)


@contextmanager
def progress(title: str) -> Iterator[Advance]:
    if not _console.is_terminal:
        yield _LogLines(title)
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=_console, speed_estimate_period=600) as bar:
        task = bar.add_task(title, total=None)

        def advance(done: int, total: int, status: str = "") -> None:
            bar.update(task, completed=done, total=total, description=f"{title} {status}".strip())

        yield advance


class _LogLines:
    def __init__(self, title: str) -> None:
        self._title = title
        self._first: tuple[float, int] | None = None
        self._last_line = time.monotonic()

    def __call__(self, done: int, total: int, status: str = "") -> None:
        now = time.monotonic()
        began, done_at_first = self._first = self._first or (now, done)
        if done < total and now - self._last_line < _SECONDS_BETWEEN_LOG_LINES:
            return
        self._last_line = now
        parts = [f"{self._title}: {done}/{total}", status]
        if done_at_first < done < total:
            left = (now - began) / (done - done_at_first) * (total - done)
            parts.append(f"{datetime.timedelta(seconds=round(left))} left")
        say(", ".join(part for part in parts if part))
