"""`report.html`: one page with no script and no outside file, and nothing about any one person."""

from pathlib import Path

from matplotlib.figure import Figure

from adpu.evaluate.cautions import with_audit
from adpu.evaluate.summary import Summary, TrainingSummary
from adpu.present import figures, findings, follow_up, format, tables
from adpu.present.checklists import checklist
from adpu.present.cohort_figures import brains_figure, flow_figure
from adpu.present.methods import methods_sentences, references
from adpu.present.pages import data_url, page_template
from adpu.runs.files import make_private_folder, write_bytes, write_text
from adpu.runs.folder import RunFolder, has_models, settings_of, summary_of
from adpu.runs.verdicts import audit_results

_MODULES = {"findings": findings, "follow_up": follow_up, "format": format, "tables": tables}


def write_report(run: RunFolder) -> Path:
    summary, settings = with_audit(summary_of(run), audit_results(run.path)), settings_of(run)
    history = run.history if isinstance(summary, TrainingSummary) else run.history[:0]
    drawn = {
        "flow": flow_figure(summary, settings),
        "stages": figures.stage_figure(summary),
        "worklist": figures.worklist_figure(summary),
        "incidence": follow_up.incidence_figure(summary.later_diagnosis),
        "roc": figures.roc_figure(summary),
        "age": figures.age_figure(summary),
        "reliability": figures.reliability_figure(summary.calibration),
        "scores": figures.histogram_figure(summary),
        "prior": figures.prior_figure(history, settings),
        "losses": figures.loss_figure(history, settings),
    }
    make_private_folder(folder := run.path / "figures")
    if not (folder / "brains.svg").exists():  # kept, since scans may move
        drawn["brains"] = brains_figure(run)
    for name, figure in drawn.items():
        if figure:
            write_bytes(folder / f"{name}.svg", _svg(figure, summary))
        else:
            (folder / f"{name}.svg").unlink(missing_ok=True)  # of another operating point
    paths = (folder / f"{name}.svg" for name in {*drawn, "brains"})
    page = page_template("report.html", {}).render(
        _MODULES | dict(summary),
        summary=summary,
        images={one.stem: data_url(one.read_bytes(), "svg+xml") for one in paths if one.exists()},
        coronal=settings.preprocess.view == "coronal",
        methods=has_models(run) and " ".join(methods_sentences(settings, summary).values()),
        references=has_models(run) and references(settings, summary),
        checklist=has_models(run) and checklist(settings, summary),
    )
    write_text(run.path / "report.html", page)
    return run.path / "report.html"


def notebook_html(summary: Summary) -> str:
    """Show a run in a notebook. Notebooks get shared, so it names nobody."""
    chart = figures.stage_figure(summary)
    images = {"stages": data_url(_svg(chart, summary), "svg+xml")} if chart else {}
    return page_template("notebook.html", {}).render(_MODULES, summary=summary, images=images)


def _svg(figure: Figure, summary: Summary) -> bytes:
    return figures.as_svg(figures.marked(figure, figures.marks_of(summary)))
