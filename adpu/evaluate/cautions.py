"""What a reader must know before believing a summary's figures, in plain words."""

from adpu.evaluate.estimates import Audit, Estimate
from adpu.evaluate.summary import Performance, Summary, TrainingSummary

NOT_DISEASE = "The model learned from shuffled labels or synthetic scans, not disease."
_FEW_IN_A_STAGE = 10
_FEW_DIAGNOSED = 20
_NOTABLE_EXCESS = 0.05  # of the pooled AUC over the comparable
_NOTABLE_CORRELATION = 0.2


def headline_auc(found: Performance) -> Estimate | None:
    """Pick the AUC among comparable people if there are any, and by stage if there are stages."""
    if found.comparable:
        return found.comparable.auc or found.comparable.auc_against_unlabelled
    return found.metrics.get("auc") or found.without_reference.auc_against_unlabelled


def performance_cautions(summary: Summary) -> list[str]:
    cautions, auc, peers = [], headline_auc(summary), summary.comparable
    among = f" among people alike in {' and '.join(peers.matched_on)}" if peers else ""
    if auc and auc.low <= 0.5:
        cautions.append(
            f"The scores are not shown to be better than chance{among}: AUC {_text(auc)}."
        )
    if (excess := peers and peers.pooled_excess) and (
        excess.low > 0 or excess.value > _NOTABLE_EXCESS
    ):
        cautions.append(f"The pooled AUC is flattered by who is compared. Report the one{among}.")
    cautions += _confounding(summary) + _age(summary)
    if not all(rival.beaten for rival in summary.rivals.values()):
        cautions.append(f"The network does not beat every simpler method{among}.")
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


def _confounding(found: Performance) -> list[str]:
    if not (confounds := found.confounds):
        return []
    varying = {"age": "age" in confounds.variables, "site": confounds.sites > 1}
    cautions = [
        f"Too few people of the two groups are alike in {name} to compare them, so the AUC may "
        f"measure {name} and not the disease."
        for name, varies in varying.items()
        if varies and name not in (found.comparable.matched_on if found.comparable else [])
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
    if r and max(r.low, -r.high) > _NOTABLE_CORRELATION:
        whom = "healthy" if trend.basis == "stage" else "undiagnosed"
        cautions.append(
            f"The score goes with age among the {whom}"
            f" aged {trend.youngest} to {trend.oldest}: correlation {_text(r, '+.2f')}."
        )
    return cautions


def _text(figure: Estimate, style: str = ".2f") -> str:
    return f"{figure.value:{style}} ({figure.low:{style}} to {figure.high:{style}})"


def flagging_cautions(summary: Summary) -> list[str]:
    point = summary.operating_point
    return [f"Nobody is flagged, because {point.withheld}."] if point and point.withheld else []


def prevalence_caution(summary: Summary) -> list[str]:
    prior = summary.prior
    if not isinstance(summary, TrainingSummary) or (summary.audit and summary.audit.estimates):
        return []
    if prior.identified or prior.in_age_range:
        return [
            "The prevalence rests on the declaration that the diagnosed are a random draw from "
            "the diseased, which the scans can't check. If the more severe cases are the "
            "diagnosed ones, the estimate and its interval are too low."
        ]
    return [] if prior.given else [f"The prevalence is not identified: {'; '.join(prior.why_not)}."]


def with_audit(summary: Summary, audit: Audit | None) -> Summary:
    """Add an audit, whose estimates replace the warning about the prevalence from the scores."""
    if not audit:
        return summary
    audited = summary.model_copy(update={"audit": audit})
    kept = [one for one in summary.warnings if not one.startswith("The prevalence ")]
    return audited.model_copy(update={"warnings": kept + prevalence_caution(audited)})
