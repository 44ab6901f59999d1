"""What a reader must know before believing a summary's figures, in plain words."""

from adpu.evaluate.estimates import Prior
from adpu.evaluate.summary import Evaluation, Summary

_FEW_IN_A_STAGE = 10
_FEW_DIAGNOSED = 20

_RIVALS = {
    "unlabelled_as_healthy": "“unlabelled means healthy”",
    "tissue_volume": "the tissue-volume score",
    "medial_temporal": "the medial temporal measure",
    "age": "age alone",
}


def performance_cautions(summary: Evaluation) -> list[str]:
    cautions = []
    auc = summary.metrics.get("auc") or summary.without_reference.auc_against_unlabelled
    if auc and auc.low <= 0.5:
        cautions.append(
            f"The scores are not shown to be better than chance: AUC {auc.value:.2f} "
            f"({auc.low:.2f} to {auc.high:.2f})."
        )
    for name, rival in summary.rivals.items():
        if not rival.beaten and (lead := rival.auc_advantage):
            cautions.append(
                f"The network does not beat {_RIVALS[name]} at ranking people: the "
                f"difference in AUC is {lead.value:+.3f} "
                f"({lead.low:+.3f} to {lead.high:+.3f})."
            )
    metadata = summary.confounds.metadata_only if summary.confounds else None
    if summary.confounds and metadata and metadata.matches_network and metadata.auc.value > 0.5:
        cautions.append(
            f"Metadata alone ({', '.join(summary.confounds.variables)}, and whether they "
            f"are recorded) reaches an AUC of {metadata.auc.value:.2f}, which the network "
            "does not clearly exceed. The network may be reading these instead of the disease."
        )
    for name, stage in summary.stages.items():
        if stage.n < _FEW_IN_A_STAGE:
            cautions.append(f"Only {stage.n} tested are {name}, so that rate says little.")
    if 0 < summary.cohort.diagnosed < _FEW_DIAGNOSED:
        cautions.append(
            f"Only {summary.cohort.diagnosed} people are diagnosed, so the figures would "
            "change a lot with a few more or fewer."
        )
    return cautions


def flagging_cautions(summary: Summary) -> list[str]:
    """Also for whoever uses the run on new scans."""
    point = summary.operating_point
    return [f"Nobody is flagged, because {point.withheld}."] if point and point.withheld else []


def prevalence_caution(prior: Prior) -> list[str]:
    if prior.identified:
        return [
            "The prevalence rests on the declaration that the diagnosed are a random draw from "
            "the diseased, which the scans can't check. If the more severe cases are the "
            "diagnosed ones, the estimate and its interval are too low."
        ]
    if prior.given is not None:
        return []
    return [
        f"The prevalence is not identified: {'; '.join(prior.why_not)}. The threshold, and so "
        "who is flagged, rests on the prior used in training, which is not the prevalence. "
        "Give a known prevalence with --prior, or review a sample of charts with `adpu audit`."
    ]
