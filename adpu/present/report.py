"""`report.html`: one page with no script and no outside file, built from aggregates alone."""

import base64
from pathlib import Path

from adpu.present import figures, follow_up, format, tables
from adpu.present.methods import claim_items, methods_sentences
from adpu.present.pages import page_template
from adpu.runs.files import make_private_folder, write_bytes, write_text
from adpu.runs.folder import RunFolder, settings_of, summary_of
from adpu.runs.verdicts import audit_results


def write_report(run: RunFolder) -> Path:
    summary, settings = summary_of(run), settings_of(run)
    audit = summary.audit if summary.exported else audit_results(run.path)
    drawn = {
        "stages": figures.stage_figure(summary),
        "roc": figures.roc_figure(summary),
        "worklist": figures.worklist_figure(
            summary.cases_found, audit.cases_found if audit else None
        ),
        "incidence": follow_up.incidence_figure(summary.later_diagnosis),
        "age": figures.age_figure(summary),
        "reliability": figures.reliability_figure(summary.calibration),
        "scores": figures.histogram_figure(summary),
        "prior": figures.prior_figure(run.history),
        "losses": figures.loss_figure(run.history),
    }
    make_private_folder(run.path / "figures")
    images = {}
    for name, figure in drawn.items():
        path = run.path / "figures" / f"{name}.svg"
        if not figure:
            path.unlink(missing_ok=True)  # it may be left from another operating point
        else:
            svg = figures.as_svg(figure)
            write_bytes(path, svg)
            images[name] = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"

    page = page_template("report.html", {"interval": format.interval}).render(
        dict(summary),
        format=format,
        summary=summary,
        images=images,
        tables=tables,
        follow_up=follow_up,
        audit=audit,
        methods=" ".join(methods_sentences(settings, summary).values()),
        claim=claim_items(settings, summary),
    )
    write_text(run.path / "report.html", page)
    return run.path / "report.html"
