"""Putting text, tables and figures on a page.

Streamlit reads most strings as Markdown, in which an ID or a note could become a link or an image.
Whatever holds a user's text therefore goes through these functions, which escape it as HTML.
"""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from html import escape
from typing import Literal

import pandas as pd
import streamlit as st
from matplotlib.figure import Figure

from adpu.errors import UserError
from adpu.present import figures
from adpu.runs.files import csv_text

STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 4rem 1.5rem 3rem; max-width: 110rem; }
.adpu { white-space: pre-wrap; overflow-wrap: break-word; margin: 0; }
.adpu.note { color: #555; font-size: 0.9rem; }
.adpu.info, .adpu.warning, .adpu.error { padding: 0.55rem 0.9rem; border-radius: 0.4rem; }
.adpu.info { background: #e6f1f9; }
.adpu.warning { background: #fff4d6; }
.adpu.error { background: #fde5e0; }
.adpu.title { font-size: 1.4rem; font-weight: 600; }
ul.adpu.warning { padding-left: 2rem; }
table.adpu { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
table.adpu :is(th, td) { padding: 0.35rem 0.6rem; border-bottom: 1px solid #e3e3e3; }
table.adpu td.whole { white-space: nowrap; }
table.adpu[aria-label="Verdicts"] td:last-child { overflow-wrap: anywhere; }
div:has(> table.adpu) { overflow-x: auto; }
table.adpu th { text-align: left; vertical-align: bottom; overflow-wrap: normal; }
div.adpu.row { display: flex; gap: 0.4rem; font-size: 0.9rem; white-space: nowrap; }
div.adpu.row span:first-child { flex: 1; overflow: hidden; text-overflow: ellipsis; }
div.adpu.row span + span { flex: 0 0 3.2rem; }
div.adpu.row.strong { font-weight: 600; }
[data-testid="stColumn"]:has(.adpu.row) { flex: 0 0 max(25%, 17rem); }
[data-testid="stColumn"]:has(.adpu.row) + * { flex: 1 1 20rem; min-width: 0; }
.st-key-kept { display: none; }
</style>"""

_UNBROKEN = re.compile(r"\S{,30}|[-+\d].{,27}")  # a word or an ID, or a figure with its interval
_drawing = threading.Lock()  # matplotlib isn't safe in several sessions' threads at once


def text(content: str, kind: Literal["", "title", "note", "info", "warning", "error"] = "") -> None:
    is_message = kind in ("note", "info", "warning", "error")
    st.html(f'<p class="adpu {kind}">{_message(content) if is_message else escape(content)}</p>')


def warnings(sentences: Sequence[str]) -> None:
    if sentences:
        items = "".join(f"<li>{_message(one)}</li>" for one in sentences)
        st.html(f'<ul class="adpu warning">{items}</ul>')


def table(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    body = "".join(f"<tr>{_cells('td', row)}</tr>" for row in rows)
    st.html(
        f'<table class="adpu" aria-label="{escape(name)}">'
        f"<thead><tr>{_cells('th', header)}</tr></thead><tbody>{body}</tbody></table>"
    )


def row(cells: Sequence[object], strong: bool = False) -> None:
    """The first cell is cut short if need be, and is shown whole under the pointer."""
    title, content = escape(str(cells[0])), _cells("span", cells)
    st.html(f'<div title="{title}" class="adpu row {"strong" * strong}">{content}</div>')


def figure(
    name: str, drawn: Figure | None, marks: Sequence[str], values: pd.DataFrame | None = None
) -> None:
    """The marks are drawn into the figure, so that they stay when it is enlarged or saved."""
    if drawn is None:
        return
    svg = as_svg(figures.marked(drawn, marks))
    st.image(svg.decode(), width=round(drawn.get_figwidth() * 90), alt=f"Chart: {name}")
    with st.container(horizontal=True):
        download = partial(st.download_button, on_click="ignore", size="small")
        download("Save the chart", svg, f"{name}.svg", "image/svg+xml")
        if values is not None:
            marked = values.assign(mark=". ".join(marks)) if marks else values
            download("Save the values", csv_text(marked), f"{name}.csv", "text/csv")
            with st.popover("Values", size="small", key=f"values-{name}"):
                st.dataframe(values, hide_index=True, width=560)


def as_svg(drawn: Figure) -> bytes:
    with _drawing:
        return figures.as_svg(drawn)


@contextmanager
def messages() -> Iterator[None]:
    """Show a problem with the run where it arises, and let the rest of the page go on."""
    try:
        yield
    except UserError as error:
        text(str(error), "error")


def _cells(tag: str, cells: Sequence[object]) -> str:
    return "".join(
        f"<{tag}{' class=whole' * bool(_UNBROKEN.fullmatch(text))}>{escape(text)}</{tag}>"
        for text in map(str, cells)
    )


def _message(content: str) -> str:
    """adpu's messages put commands between backticks."""
    return re.sub("`((?:adpu |--)[^`]*)`", r"<code>\1</code>", escape(content))
