"""Messages and progress on stderr: a live bar on a terminal, plain lines in a log file."""

import datetime
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LOG_LINES = 15
Advance = Callable[..., None]  # takes how many are done, of how many, and optionally a status
_stage_times: ContextVar[list[tuple[str, float, float]]] = ContextVar("stage_times")

# Without markup, brackets in a user's text stay text.
_console = Console(
    stderr=True,
    markup=False,
    highlight=False,
    emoji=False,
    soft_wrap=True,
    quiet=os.environ.get("RANK", "0") != "0",  # under torchrun, one process speaks for all
)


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
    """Show the progress of a stage, which calls the result as it advances."""
    began = time.perf_counter()
    with _display(title) as advance:
        yield advance
    _stage_times.get([]).append((title, began, time.perf_counter()))


@contextmanager
def timed_stages(last: str) -> Iterator[dict[str, float]]:
    """Time each stage that shows progress, what lies between them, and what follows as `last`."""
    stages: list[tuple[str, float, float]] = []
    seconds: dict[str, float] = defaultdict(float)
    token, began = _stage_times.set(stages), time.perf_counter()
    try:
        yield seconds
    finally:
        _stage_times.reset(token)
    for title, start, end in stages:
        seconds[title] += end - start
    seconds["Tables, checks and the rest"] = end - began - sum(seconds.values())
    seconds[last] = time.perf_counter() - end


@contextmanager
def _display(title: str) -> Iterator[Advance]:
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
