"""`adpu flag`, `report` and `export`: revise a finished run, or copy what may be shared of it."""

import shlex
from dataclasses import replace
from pathlib import Path

from adpu.console import announce, say
from adpu.present.report import write_report
from adpu.present.terminal import result_lines
from adpu.runs.files import require_unused, write_csv, write_json, write_text
from adpu.runs.folder import RunFolder, model_checksums, settings_of, summary_of
from adpu.runs.locks import claimed
from adpu.runs.models import load_card, load_classifier, save_card, save_weights
from adpu.runs.revisions import change_operating_point, take_in_audit
from adpu.runs.shareable import shareable_settings, shareable_summary
from adpu.workflows.compare import compare_run


def flag(run: RunFolder, flag_top: int | None = None, recall: float | None = None) -> None:
    run = change_operating_point(run, flag_top, recall)
    report = write_report(run)
    announce(result_lines(summary_of(run)))
    say(f"The tables, {report}, predict and export now have these flags. Review them with:")
    say(f"  adpu review {shlex.quote(str(run.path))}")


def report(run: RunFolder, compare: Path | None = None, key: Path | None = None) -> Path:
    if compare:
        run = compare_run(run, compare, key)
    path = write_report(take_in_audit(run))
    say(f"Wrote {path}.")
    return path


def export(run: RunFolder, out: Path) -> Path:
    require_unused(out)
    settings, history = settings_of(run), run.history
    folds = range(1, summary_of(run).folds + 1)
    models = [(load_card(run.path, n), load_classifier(run, n)) for n in folds]
    summary = shareable_summary(run)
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
        f"Wrote {out}: weights and aggregates, with no ID, path, date or image. "
        "The weights were learned from patients' scans, so your data governance still decides."
    )
    return out
