"""`adpu export`: the weights and aggregates, which may leave the hospital."""

from dataclasses import replace
from pathlib import Path

from adpu.console import say
from adpu.evaluate.summary import Summary
from adpu.present.report import write_report
from adpu.runs.files import claim_output_folder, require_unused, write_csv, write_json, write_text
from adpu.runs.folder import RunFolder, settings_of, summary_of
from adpu.runs.models import load_card, load_classifier, save_card, save_weights
from adpu.runs.verdicts import audit_results

SMALLEST_SUBGROUP = 5
_NAMED_BY_THE_HOSPITAL = ("site", "scanner", "protocol", "year")


def export(run: RunFolder, out: Path) -> Path:
    require_unused(out)
    settings, history = settings_of(run), run.history
    folds = range(1, summary_of(run).folds + 1)
    models = [(load_card(run.path, n), load_classifier(run.path, n, settings)) for n in folds]
    claim_output_folder(out)
    for card, classifier in models:
        save_weights(out, card.fold, classifier)
        save_card(out, replace(card, training_participants=()))
    # A path, or a pattern for the hospital's own series names, is of no use elsewhere.
    local = {"network": {"weights": ""}, "scans": {"series": (), "exclude_series": ()}}
    write_text(out / "config.toml", settings.changed(local | {"labels": {"sheet": ""}}).to_toml())
    write_csv(out / "history.csv", history)
    audit = summary_of(run).audit or audit_results(run.path)
    marks = {"exported": True, "audit": audit}
    write_json(out / "summary.json", _shareable(summary_of(run)).model_copy(update=marks).as_json())
    write_report(RunFolder(out))
    say(
        f"Wrote {out}: weights and aggregates, with no ID, path, date or image. Weights were "
        "learned from patients' scans, so your data governance still decides whether they go."
    )
    return out


def _shareable(summary: Summary) -> Summary:
    """Sites, scanners and years become numbers, and the smallest subgroups are dropped."""
    summary = summary.model_copy(deep=True)
    subgroups = summary.confounds.subgroups if summary.confounds else {}
    for variable, levels in subgroups.items():
        kept = [(name, one) for name, one in levels.items() if one.n >= SMALLEST_SUBGROUP]
        subgroups[variable] = {
            f"{variable} {number}" if variable in _NAMED_BY_THE_HOSPITAL else name: one
            for number, (name, one) in enumerate(kept, start=1)
        }
    return summary
