"""How a run shows itself in a notebook. Notebooks get shared, so it names nobody."""

from html import escape

import pandas as pd

from adpu.evaluate.summary import Summary
from adpu.present import figures, format
from adpu.present.findings import findings
from adpu.present.pages import data_url


def as_html(summary: Summary) -> str:
    def items(sentences: list[str]) -> str:
        return "".join(f"<li>{escape(one)}</li>" for one in sentences)

    rows = format.auc_rows(summary) + format.share_rows(summary)
    parts = [
        f"<h4>Findings</h4><ol>{items(findings(summary))}</ol>",
        pd.DataFrame(rows, columns=["", "Value (95% interval)", "n"]).to_html(index=False),
    ]
    if chart := figures.stage_figure(summary):
        source = data_url(
            figures.as_svg(figures.marked(chart, figures.marks_of(summary))), "svg+xml"
        )
        parts.append(f'<img src="{source}" alt="Detection by each method at the same cost">')
    if summary.warnings:
        parts.append(f"<h4>What limits them</h4><ul>{items(summary.warnings)}</ul>")
    return "".join([*parts, f"<p>{escape(summary.score_meaning)}</p>"])
