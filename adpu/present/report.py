"""`report.html`: one page with no script and no outside file, and nothing about any one person."""

from pathlib import Path

from matplotlib.figure import Figure

from adpu.evaluate.cautions import prevalence_caution, with_audit
from adpu.evaluate.summary import PREDICTED, Summary
from adpu.present import figures, follow_up, format, tables
from adpu.present.checklists import checklist
from adpu.present.cohort_figures import brains_figure, flow_figure
from adpu.present.findings import findings
from adpu.present.methods import methods_sentences
from adpu.present.pages import data_url, page_template
from adpu.runs.files import make_private_folder, write_bytes, write_text
from adpu.runs.folder import RunFolder, has_models, settings_of, summary_of
from adpu.runs.verdicts import audit_results


def write_report(run: RunFolder) -> Path:
    summary, settings = summary_of(run), settings_of(run)
    if not summary.exported:
        summary = with_audit(summary, audit_results(run.path))
    folder, marks = run.path / "figures", figures.marks_of(summary)
    make_private_folder(folder)
    drawn = _charts(run, summary) | {"flow": flow_figure(summary, settings)}
    if not (summary.exported or (folder / "brains.svg").exists()):  # kept, since scans may move
        drawn["brains"] = brains_figure(run)
    for name, figure in drawn.items():
        if figure:
            write_bytes(folder / f"{name}.svg", figures.as_svg(figures.marked(figure, marks)))
        else:
            (folder / f"{name}.svg").unlink(missing_ok=True)  # of another operating point
    paths = (folder / f"{name}.svg" for name in {*drawn, "brains"})
    # The findings say in plain words that the scans can't give the prevalence.
    told = [] if summary.prior.identified else prevalence_caution(summary)
    page = page_template("report.html", {"interval": format.interval}).render(
        dict(summary),
        format=format,
        summary=summary,
        images={one.stem: data_url(one.read_bytes(), "svg+xml") for one in paths if one.exists()},
        tables=tables,
        follow_up=follow_up,
        findings=findings(summary),
        limits=[one for one in summary.warnings if one not in told],
        validated=summary.split != PREDICTED,
        coronal=settings.preprocess.view == "coronal",
        methods=has_models(run) and " ".join(methods_sentences(settings, summary).values()),
        checklist=has_models(run) and checklist(settings, summary),
    )
    write_text(run.path / "report.html", page)
    return run.path / "report.html"


def _charts(run: RunFolder, summary: Summary) -> dict[str, Figure | None]:
    audited = summary.audit.cases_found if summary.audit else None
    return {
        "stages": figures.stage_figure(summary),
        "roc": figures.roc_figure(summary),
        "worklist": figures.worklist_figure(summary.cases_found, audited),
        "incidence": follow_up.incidence_figure(summary.later_diagnosis),
        "age": figures.age_figure(summary),
        "reliability": figures.reliability_figure(summary.calibration),
        "scores": figures.histogram_figure(summary),
        "prior": figures.prior_figure(run.history, settings_of(run)),
        "losses": figures.loss_figure(run.history, settings_of(run)),
    }
