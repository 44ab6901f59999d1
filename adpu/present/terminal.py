"""What the terminal shows before and after a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adpu.cohort.participants import Participant


def cohort_lines(
    participants: Sequence[Participant], scans_found: int, folds: np.ndarray, hardware: str
) -> list[str]:
    people = {person.id: person for person in participants}.values()
    diagnosed = sum(person.is_diagnosed for person in people)
    used = sum(len(person.sample.scans) for person in participants)
    return [
        f"Cohort: {len(people)} people, {diagnosed} diagnosed and {len(people) - diagnosed} "
        f"undiagnosed, from {used} of {scans_found} scans found.",
        f"Testing {(folds > 0).sum()} of them in {folds.max()} fold(s), on {hardware}.",
    ]


def result_lines(summary: dict[str, Any]) -> list[str]:
    lines = ["", "Results on a SYNTHETIC cohort" if summary.get("synthetic") else "Results"]
    lines += _prior_lines(summary["prior"]) if "prior" in summary else []
    plain = summary["without_reference"]
    figures = {
        "AUC, diseased against healthy": summary["metrics"].get("auc"),
        "AUC among the undiagnosed alone": summary["metrics_among_undiagnosed"].get("auc"),
        "AUC, diagnosed against undiagnosed": plain["auc_against_unlabelled"],
        "Recall on held-out diagnosed": plain["recall_on_diagnosed"],
        "Share of undiagnosed flagged": plain["share_of_undiagnosed_flagged"],
    }
    lines += [f"  {name:<36}{_estimate(figure)}" for name, figure in figures.items() if figure]
    if summary["stages"]:
        rival = summary["rivals"].get("unlabelled_as_healthy")
        header = f"  {'Flagged, by stage':<36}{'adpu':<32}"
        lines += ["", header + ("unlabelled means healthy" if rival else "")]
        for name, stage in summary["stages"].items():
            title = f"{name} (false alarms)" if stage["healthy"] else name
            other = f"{rival['stages'][name]['rate']:.2f}" if rival else ""
            lines.append(f"  {title:<36}{_estimate(stage | {'value': stage['rate']}):<32}{other}")
    return [*(line.rstrip() for line in lines), "", summary["score_meaning"]]


def audit_lines(audit: dict[str, Any]) -> list[str]:
    lines = [
        f"Audit: {audit['decided']} of {audit['sampled']} charts decided, {audit['unsure']} unsure."
    ]
    titles = {
        "prevalence": "Prevalence, the diagnosed included",
        "undiagnosed_cases": "Cases among the undiagnosed",
        "sensitivity": "Sensitivity among the undiagnosed",
        "positive_predictive_value": "Positive predictive value",
    }
    lines += [f"  {titles[name]:<36}{_estimate(one)}" for name, one in audit["estimates"].items()]
    if not audit["estimates"]:
        lines.append("  No estimates yet: each band of scores needs at least one answer.")
    elif audit["decided"] < audit["sampled"]:
        lines.append("  These assume that the charts not yet decided are like the decided ones.")
    return lines


def _prior_lines(prior: dict[str, Any]) -> list[str]:
    cases = prior["undiagnosed_cases"]
    span = f"{prior['low']:.2f} to {prior['high']:.2f}"
    count = f"{cases['low']:.0f} to {cases['high']:.0f}"
    if prior["identified"]:
        span, count = f"{prior['estimate']:.2f} ({span})", f"{cases['estimate']:.0f} ({count})"
    else:
        span = f"not identified; {span}"
    source = "as given" if prior["given"] is not None else "not the cohort's prevalence"
    return [
        f"  {'Prior used in training':<36}{prior['used_in_training']:.2f} ({source})",
        f"  {'Prevalence':<36}{span}",
        f"  {'Cases among the undiagnosed':<36}{count}",
        f"    {prior['assumption']}",
        *[f"    If diagnosis were at random, the high end would be {prior['high_if_random']:.2f}."]
        * (not prior["identified"] and prior["high_if_random"] < prior["high"]),
    ]


def _estimate(figure: dict[str, Any]) -> str:
    return f"{figure['value']:.2f} ({figure['low']:.2f} to {figure['high']:.2f}), n={figure['n']}"
