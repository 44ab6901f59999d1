"""What a reader must know before believing a summary's figures, in plain words."""

from adpu.evaluate.estimates import Audit, Estimate
from adpu.evaluate.summary import Performance, Summary

NOT_DISEASE = "The model learned from shuffled labels or synthetic scans, not disease."
_FEW_IN_A_STAGE = 10
_FEW_DIAGNOSED = 20
_NOTABLE_EXCESS = 0.05  # of the pooled AUC over the comparable
_NOTABLE_CORRELATION = 0.2

_RIVALS = {
    "unlabelled_as_healthy": "“unlabelled means healthy”",
    "tissue_volume": "the tissue-volume score",
    "medial_temporal": "the medial temporal measure",
    "age": "age alone",
}


def performance_cautions(summary: Summary) -> list[str]:
    cautions, auc = [], headline_auc(summary)
    if auc and auc.low <= 0.5:
        cautions.append(
            f"The scores are not shown to be better than chance{_among(summary)}: AUC {_text(auc)}."
        )
    cautions += _confounding(summary) + _age(summary)
    unbeaten = [
        f"{_text(lead, '+.3f')} over {_RIVALS[name]}"
        for name, rival in summary.rivals.items()
        if not rival.beaten
        and (lead := rival.comparable.advantage if rival.comparable else rival.auc_advantage)
    ]
    if unbeaten:
        cautions.append(
            f"The network does not beat every simpler method{_among(summary)}. Its lead in AUC "
            f"is {'; '.join(unbeaten)}."
        )
    for name, stage in (summary.stages | summary.stages_among_undiagnosed).items():
        if stage.n < _FEW_IN_A_STAGE:
            who = "undiagnosed people" if name in summary.stages_among_undiagnosed else "people"
            cautions.append(f"Only {stage.n} tested {who} are {name}, so that rate says little.")
    if 0 < summary.cohort.diagnosed < _FEW_DIAGNOSED:
        cautions.append(
            f"Only {summary.cohort.diagnosed} people are diagnosed, so the figures would "
            "change a lot with a few more or fewer."
        )
    return cautions


def headline_auc(found: Performance) -> Estimate | None:
    """Among comparable people where there are any, and by stage where there are stages."""
    if found.comparable:
        return found.comparable.auc or found.comparable.auc_against_unlabelled
    return _pooled_auc(found)


def _pooled_auc(found: Performance) -> Estimate | None:
    return found.metrics.get("auc") or found.without_reference.auc_against_unlabelled


def _confounding(found: Performance) -> list[str]:
    cautions, alike, confounds = [], found.comparable, found.confounds
    pooled, headline, excess = (
        _pooled_auc(found),
        headline_auc(found),
        alike and alike.pooled_excess,
    )
    if pooled and headline and excess and (excess.low > 0 or excess.value > _NOTABLE_EXCESS):
        cautions.append(
            f"The pooled AUC of {pooled.value:.2f} is flattered by who is compared with whom:"
            f"{_among(found)} it is {_text(headline)}. Report that one."
        )
    if not confounds:
        return cautions
    varying = {"age": "age" in confounds.variables, "site": confounds.sites > 1}
    cautions += [
        f"Too few people of the two groups are alike in {name} to compare them, so the AUC may "
        f"measure {name} and not the disease."
        for name, varies in varying.items()
        if varies and name not in (alike.matched_on if alike else [])
    ]
    if metadata := confounds.metadata_only:
        # A score for age gives up what age alone can tell, so it is judged among peers.
        fair = metadata.at_equal_age if found.for_age else None
        auc, lead = (fair.rival, fair.advantage) if fair else (metadata.auc, metadata.auc_advantage)
        if lead.low <= 0 and auc.value > 0.5:
            cautions.append(
                f"Metadata alone ({', '.join(confounds.variables)}, and whether they are recorded) "
                f"reaches an AUC of {auc.value:.2f}{' among people alike in age' * bool(fair)}, "
                "which the network does not clearly exceed. The network may be reading these "
                "instead of the disease."
            )
    return cautions


def _age(found: Performance) -> list[str]:
    if not (trend := found.age_trend):
        return [
            "Nobody has an age, so nothing rules out that the scores measure age: old brains "
            "resemble diseased ones. Add a column of ages to the labels."
        ]
    cautions, r = [], trend.correlation
    if not found.for_age:
        cautions.append(
            "The scores don't allow for age, because match_age is off or too few of the diagnosed "
            "and their peers had an age in training. Expect more false alarms among the old."
        )
    whom = "healthy" if trend.basis == "stage" else "undiagnosed"
    if r and max(r.low, -r.high) > _NOTABLE_CORRELATION:
        cautions.append(
            f"The score goes with age among the {whom}"
            f" aged {trend.youngest} to {trend.oldest}: correlation {_text(r, '+.2f')}."
        )
    return cautions


def _among(found: Performance) -> str:
    alike = found.comparable
    return f" among people alike in {' and '.join(alike.matched_on)}" if alike else ""


def _text(figure: Estimate, style: str = ".2f") -> str:
    return f"{figure.value:{style}} ({figure.low:{style}} to {figure.high:{style}})"


def flagging_cautions(summary: Summary) -> list[str]:
    """Also for whoever uses the run on new scans."""
    point = summary.operating_point
    return [f"Nobody is flagged, because {point.withheld}."] if point and point.withheld else []


def prevalence_caution(summary: Summary) -> list[str]:
    prior, point = summary.prior, summary.operating_point
    if summary.is_external or (summary.audit and summary.audit.estimates):
        return []
    if prior.identified:
        return [
            "The prevalence rests on the declaration that the diagnosed are a random draw from "
            "the diseased, which the scans can't check. If the more severe cases are the "
            "diagnosed ones, the estimate and its interval are too low."
        ]
    if prior.given is not None:
        return []
    by_prior = not point or not (point.flag_top or point.recall or point.withheld)
    rests = "The threshold, and so who is flagged, rests on the prior used in training, which is "
    rests += "not the prevalence. "
    return [
        f"The prevalence is not identified: {'; '.join(prior.why_not)}. {rests * by_prior}"
        "Give a known prevalence with --prior, or review a sample of charts with `adpu audit`."
    ]


def with_audit(summary: Summary, audit: Audit | None) -> Summary:
    """Its estimates replace the prevalence from the scores, and so the warning about that."""
    if not audit:
        return summary
    audited, before = summary.model_copy(update={"audit": audit}), prevalence_caution(summary)
    kept = [one for one in summary.warnings if one not in before]
    return audited.model_copy(update={"warnings": kept + prevalence_caution(audited)})
