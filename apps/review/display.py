"""Putting text, tables and figures on a page.

Streamlit reads most strings as Markdown, in which an ID or a note could become a link or an image.
Whatever holds a user's text therefore goes through these functions, which escape it as HTML.
"""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Literal

import streamlit as st
from matplotlib.figure import Figure

from adpu.errors import UserError
from adpu.present import figures
from adpu.present.tables import TextTable

BROWSER = Path(__file__).with_name("browser")
drawing = threading.Lock()  # matplotlib isn't safe in several sessions' threads at once

_UNBROKEN = re.compile(r"\S{,30}|[-+\d].{,27}")  # a word or an ID, or a figure with its interval


def text(content: str, kind: Literal["", "title", "note", "info", "warning", "error"] = "") -> None:
    st.html(f'<p class="adpu {kind}">{_message(content)}</p>')


def bullets(sentences: Sequence[str], kind: Literal["", "warning"] = "") -> None:
    if items := "".join(f"<li>{_message(one)}</li>" for one in sentences):
        st.html(f'<ul class="adpu {kind}">{items}</ul>')


def table(name: str, content: TextTable) -> None:
    if body := "".join(f"<tr>{_cells('td', row)}</tr>" for row in content.rows):
        st.html(
            f'<table class="adpu" aria-label="{escape(name)}">'
            f"<thead><tr>{_cells('th', content.header)}</tr></thead><tbody>{body}</tbody></table>"
            f'<p class="adpu note">{_message(content.note)}</p>'
        )


def row(cells: Sequence[object], strong: bool = False) -> None:
    """Show a line of the worklist. A long first cell is cut short, and whole under the pointer."""
    title, content = escape(str(cells[0])), _cells("span", cells)
    st.html(f'<div title="{title}" class="adpu row {"strong" * strong}">{content}</div>')


def figure(name: str, drawn: Figure | None, marks: Sequence[str]) -> None:
    """Show a chart, with its marks drawn in so that they stay when it is saved."""
    if drawn:
        with drawing:
            svg = figures.as_svg(figures.marked(drawn, marks))
        st.image(svg.decode(), width=round(drawn.get_figwidth() * 90), alt=f"Chart: {name}")
        st.download_button("Save the chart", svg, f"{name}.svg", on_click="ignore", size="small")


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
    """Escape a message, and set the commands between its backticks as code."""
    return re.sub("`((?:adpu |--)[^`]*)`", r"<code>\1</code>", escape(content))
