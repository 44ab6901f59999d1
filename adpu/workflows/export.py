"""`adpu export`: the weights and aggregates, which may leave the hospital."""

from dataclasses import replace
from pathlib import Path

from adpu.console import say
from adpu.evaluate.cautions import with_audit
from adpu.present.report import write_report
from adpu.runs.disks import claimed
from adpu.runs.files import require_unused, write_csv, write_json, write_text
from adpu.runs.folder import RunFolder, model_checksums, settings_of, summary_of
from adpu.runs.models import load_card, load_classifier, save_card, save_weights
from adpu.runs.shareable import shareable_settings, shareable_summary
from adpu.runs.verdicts import audit_results


def export(run: RunFolder, out: Path) -> Path:
    require_unused(out)
    settings, history = settings_of(run), run.history
    folds = range(1, summary_of(run).folds + 1)
    models = [(load_card(run.path, n), load_classifier(run, n)) for n in folds]
    summary, people = summary_of(run), None
    if not summary.exported:
        people = run.participants
        summary = with_audit(summary, audit_results(run.path, people))
    summary = shareable_summary(summary, settings, people)
    with claimed(out):
        for card, classifier in models:
            save_weights(out, card.fold, classifier)
            save_card(out, replace(card, training_participants=()))
        write_text(out / "config.toml", shareable_settings(settings).to_toml())
        write_csv(out / "history.csv", history)
        marks = {"exported": True, "checksums": model_checksums(out)}
        write_json(out / "summary.json", summary.as_json() | marks)
        write_report(RunFolder(out))
    say(
        f"Wrote {out}: weights and aggregates, with no ID, path, date, image or text of yours. "
        "Weights were learned from patients' scans, so your data governance still decides whether "
        "they go."
    )
    return out
