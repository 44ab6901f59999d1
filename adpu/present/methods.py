"""The methods paragraph, written from what a run really did."""

from importlib.resources import files

from adpu.evaluate.estimates import Audit, LaterDiagnosis
from adpu.evaluate.operating_point import RESAMPLES
from adpu.evaluate.summary import Summary, TrainingSummary
from adpu.learn.settings import OWN_BACKBONE
from adpu.present.follow_up import adjustment
from adpu.present.format import audit_population
from adpu.settings import Settings

_RISKS = {
    "nnpu": "the non-negative PU risk (Kiryo et al. 2017)",
    "upu": "the unbiased PU risk (du Plessis et al. 2014)",
    "unlabelled_as_negative": "a class-balanced loss that takes the undiagnosed as healthy",
}
_ESTIMATORS = {
    "anchored_mixture": (
        "a mixture of two Gaussians on the teacher's scores, anchored on diagnosed participants "
        "trained as unlabelled and capped by best bin estimation (Garg et al. 2021)"
    ),
    "rank_mixture": (
        "a two-part mixture on the ranks of the teacher's scores, fitted to diagnosed "
        "participants trained as unlabelled"
    ),
    "mixture": "a mixture of two Gaussians on the teacher's scores",
    "bbe": "best bin estimation (Garg et al. 2021) on the teacher's scores",
    "pseudo_labels": "the share that the teacher scored as positive",
}
_JOINING = (
    "with the weights of a linear discriminant between diagnosed and undiagnosed participants held "
    "out within the training folds, shrunk towards that measure alone. Where there were several "
    "scanners or protocols, training and standardising allowed for them."
)
_MATCHING = (
    " The undiagnosed were weighted to the ages and sexes of the diagnosed, so the class prior is "
    "the prevalence among people of those ages."
)


def methods_sentences(settings: Settings, summary: Summary) -> dict[str, str]:
    """Describe the run, in reading order and by topic."""
    cohort, later, audit = summary.cohort, summary.later_diagnosis, summary.audit
    more = {"later diagnosis": _follow_up(later)} if later else {}
    more |= {"audit": _audit(audit)} if audit and audit.estimates else {}
    return {
        "cohort": (
            f"We analysed {'synthetic ' if summary.synthetic else ''}brain MRI of "
            f"{cohort.participants} {'participants' if cohort.people_known else 'pictures'} "
            f"({cohort.diagnosed} diagnosed, {cohort.undiagnosed} undiagnosed) with adpu "
            f"{summary.versions['adpu']}, which builds on the iterative positive-unlabelled "
            "(PU) framework (Zhao et al. 2022)."
        ),
        "eligibility": _eligibility(settings),
        "reference": _reference(settings, summary),
        "preprocessing": _preprocessing(settings, cohort.kind)
        + " The authors' own transform followed." * (settings.transform_check is not None),
        "model": _model(settings),
        "training": _training(settings) + (_MATCHING if summary.for_age else ""),
        "prior": _prior(settings, summary),
        "partitions": _partitions(settings, summary),
        "selection": f"{_score(settings, summary)}{_own_measures(summary)} {_flags(summary)}",
        "statistics": _statistics(summary),
    } | more


def references(settings: Settings, summary: Summary) -> list[str]:
    """List the works that this run's methods cite."""
    text = " ".join(methods_sentences(settings, summary).values())
    lines = files(__package__).joinpath("templates/references.txt").read_text("utf-8").splitlines()
    return [work for cited, work in (line.split(" | ") for line in lines) if cited in text]


def _eligibility(settings: Settings) -> str:
    rules = ["a usable T1-weighted scan"]
    rules += [f"an age of at least {settings.min_age:g}"] if settings.min_age else []
    rules += [f"an age of at most {settings.max_age:g}"] if settings.max_age is not None else []
    if settings.exclude_codes:
        rules.append(f"no diagnosis code starting with {' or '.join(settings.exclude_codes)}")
    return f"Participants needed {' and '.join(rules)}."


def _statistics(summary: Summary) -> str:
    point = summary.operating_point
    flagged_since = point and "at_random" in point.model_fields_set
    if summary.versions["adpu"].startswith("0.1.") and not flagged_since:
        return (
            "Intervals are Wilson's (Wilson 1927), widened by release 0.1's own rules for the "
            "threshold's error and for cross-fitting."
        )
    text = "Intervals are 95% intervals over participants, and leave out the variation from "
    text += "training again. "
    if summary.comparable:
        alike = {"age": "at most five years apart in age", "site": "from one site"}
        both = " and ".join(alike[name] for name in summary.comparable.matched_on)
        text += f"The main AUCs compare pairs of participants {both}. "
    text += (
        "AUCs, on the logit scale, and their paired differences have DeLong's interval (DeLong et "
        "al. 1988), with small-sample degrees of freedom (Brunner and Munzel 2000). Rates have "
        "Wilson's (Wilson 1927). Where these participants set the threshold, it was set again in "
        f"each of {RESAMPLES} bootstrap resamples (Efron and Tibshirani 1993), whose variance gave "
        "the effective sample size (Korn and Graubard 1998). Differences of rates join the two "
        "intervals (Zou and Donner 2008)."
    )
    if summary.prior.in_age_range:
        text += " The prevalence was estimated from where the diagnosed share levels off among high"
        text += " scores (Elkan and Noto 2008; Ward et al. 2009), assuming diagnosis at random."
    if summary.without_reference.corrected_auc:
        text += " The AUC against the undiagnosed was corrected by the given prevalence"
        text += " (Jain et al. 2017)."
    if summary.comparisons:
        used = {name for one in summary.comparisons.values() for name in one.corrected_for}
        text += " The score's gain over other measurements was tested by likelihood ratio."
        text += f" Brain measures were corrected for {' and '.join(sorted(used))}." * bool(used)
    if curve := summary.calibration:
        source = {"audit": "the audit", "prior": "the given prevalence (Elkan and Noto 2008)"}
        text += f" Probabilities were a logistic curve fitted to {source[curve.source]}, and judged"
        text += " by the calibration slope (Cox 1958) and the Brier score (Brier 1950)."
    return text


def _audit(audit: Audit) -> str:
    rounds = f" in {len(audit.rounds)} rounds" if len(audit.rounds) > 1 else ""
    return (
        f"To estimate the prevalence{audit_population(audit)}, {audit.sampled} undiagnosed "
        f"participants were drawn{rounds} by random sampling stratified by score (Neyman 1934), "
        f"and their charts reviewed without sight of it; {audit.decided} verdicts were decided and "
        f"{audit.unsure} unsure. MCI and other dementias counted as non-cases. Strata were "
        "weighted by their size, and their Wilson intervals, corrected for a finite population, "
        "were joined for totals (Zou et al. 2009) and for the sensitivity (Donner and Zou 2012)."
    )


def _follow_up(later: LaterDiagnosis) -> str:
    return (
        "Only scans and codes dated on or before a fixed date were used for training. Those "
        "undiagnosed then were followed until diagnosis, death or the end of follow-up. The AUC "
        f"for diagnosis within {later.horizon_years:.1f} years was weighted by the inverse "
        "probability of censoring, with deaths as non-cases (Blanche et al. 2013). Cumulative "
        "incidence had death as a competing risk (Aalen and Johansen 1978), and the cause-specific "
        f"hazard ratio (Cox 1972) was for the rank-normalised score, {adjustment(later)}."
    )


def _reference(settings: Settings, summary: Summary) -> str:
    labels = settings.labels
    text = "Training saw only whether a participant was diagnosed"
    text += f" ({', '.join(labels.positive)})" if labels.positive else ""
    text += " or confirmed healthy." if labels.confirmed_healthy_column else "."
    if healthy := [name for name, stage in summary.stages.items() if stage.healthy]:
        text += (
            f" For evaluation, {', '.join(healthy)} counted as healthy and every other known "
            "stage as diseased."
        )
    else:
        text += " There were no reference negatives."
    if settings.min_codes > 1:
        text += f" A case needed codes on at least {settings.min_codes} different days."
    if settings.other_dementia_overrules:
        text += " Anyone whose last code was for another dementia was not a case."
    if summary.diagnosed_after_scan:
        text += f" Those first diagnosed over {labels.window_days} days after their last scan were "
        text += "set aside as a test."
    if settings.hide_diagnosed:
        text += f" A random {settings.hide_diagnosed:.0%} of the diagnoses were hidden."
    if settings.shuffle_labels:
        text += " As a control, all labels were shuffled among the participants."
    return text


def _preprocessing(settings: Settings, kind: str) -> str:
    chosen = settings.preprocess
    size = f"{chosen.height}×{chosen.width} pixels"
    coronal = (
        "up to 10 coronal slices through the hippocampus were fitted to MNI152 at 1 mm and scaled "
        "in intensity, and each medial temporal lobe (40×48 mm) was smoothed (3 mm FWHM) and "
        "shown to the network."
    )
    if chosen.shows_tissue:
        cut = "the pictures" if kind == "pictures" else "10 coronal slices along the hippocampus"
        return (
            "Scans were segmented by adpu's U-Nets, which were trained on real and synthetic "
            "images of the IXI data set and on unlabelled pictures of OASIS-1, and failed "
            "segmentations were excluded. In "
            f"{cut}, each medial temporal lobe (40×48 mm) was shown to the network as a map of "
            "its structures, in place of its intensities"
            f"{', beside side views of the sulcal fluid' * (chosen.sees == 'brain')}."
        )
    if kind == "pictures" and chosen.view == "coronal":
        return f"From each participant's pictures, {coronal}"
    if kind == "pictures":
        cropped = "cropped to the head, " if chosen.crop else ""
        return f"Slices were {cropped}scaled in intensity per participant and resized to {size}."
    steps = {
        "aligned to MNI152": chosen.align,
        "corrected for the bias field": chosen.correct_bias,
        "masked to the brain": chosen.mask_brain,
    }
    done = ", ".join(step for step, on in steps.items() if on)
    axial = (
        f"{chosen.slices} axial slices between z = {chosen.slab_bottom_mm:g} and "
        f"{chosen.slab_top_mm:g} mm were scaled in intensity and resized to {size}."
    )
    prepared = f"Volumes were, where needed, {done}. " if done else ""
    return f"{prepared}From each volume, {coronal if chosen.view == 'coronal' else axial}"


def _model(settings: Settings) -> str:
    network = settings.network
    if network.backbone == OWN_BACKBONE:
        return "The network was the authors' own, with a new linear head."
    source = "weights from a local file" if network.weights else "its published pretrained weights"
    cut = f", up to its block {network.used_blocks - 1}," if network.used_blocks else ""
    frozen = {0: "All its blocks", 1: "All but its last block"}.get(
        network.trained_blocks, f"Any blocks before its last {network.trained_blocks}"
    )
    return (
        f"The network was {network.backbone}{cut} with a new linear head, started from {source}. "
        f"{frozen} were frozen."
    )


def _training(settings: Settings) -> str:
    learner, augmentation = settings.learner, settings.augmentation
    terms = [f"{_RISKS[learner.risk]} with the {learner.surrogate} surrogate"]
    if learner.risk == "nnpu" and learner.below_zero == "ascend":
        terms[0] += " and gradient ascent where its negative term fell below zero"
    if learner.consistency_weight and learner.teacher_decay:
        terms.append(f"consistency with a mean teacher (weight {learner.consistency_weight:g})")
    if learner.sharpening_weight:
        taught = learner.sharpening_target == "teacher" and learner.teacher_decay > 0
        sharpening = f"sharpening{' towards a mean teacher' * taught} (T = {learner.temperature:g})"
        terms.append(sharpening)
    warmup = ", on diagnosed against undiagnosed" if learner.prior_free_warmup else ""
    unit = "per participant" if settings.bags == "participant" else "per slice"
    text = (
        f"The loss, {unit}, was {', '.join(terms)}. Adam ran for {learner.epochs} epochs "
        f"({learner.warmup_epochs} of warm-up{warmup}) "
        f"at a learning rate of {learner.learning_rate:g}"
        f"{' with cosine decay' if learner.cosine_decay else ''}, with seed {settings.seed}."
    )
    changes = {
        "mirrored": augmentation.mirror,
        "rotated": augmentation.rotation_degrees,
        "shifted": augmentation.shift_share,
        "zoomed": augmentation.zoom_share,
        "changed in contrast": augmentation.gamma_share,
    }
    used = ", ".join(name for name, on in changes.items() if on)
    if augmentation.views == 1 or not used:
        return f"{text} There was no augmentation."
    when = f"in {augmentation.views} fixed views each" if augmentation.views else "at every step"
    return f"{text} Training slices were augmented ({used}) {when}."


def _score(settings: Settings, summary: Summary) -> str:
    text = (
        f"The last epoch's {'teacher' if settings.learner.teacher_decay else 'network'} scored "
        "each slice, and logits were averaged per visit and standardised "
        f"{'for age and sex ' if summary.for_age else ''}on that fold's undiagnosed training "
        "participants."
    )
    if not settings.use_anatomy:
        return text
    coronal = settings.preprocess.view == "coronal"
    measure = "medial temporal tissue loss" if coronal else "the share of fluid in the brain"
    if settings.preprocess.shows_tissue:
        measure = "hippocampal size for head size times hippocampal occupancy"
    return f"{text} This was averaged with {measure}, standardised likewise, " + (
        _JOINING if summary.plan else "whose weight fell with the number diagnosed."
    )


def _own_measures(summary: Summary) -> str:
    return bool(summary.own_measures) * (
        f" For participants who had them, the authors' own measures of brain structures "
        f"({summary.own_measures}) were standardised likewise, and joined to this image score by a "
        "linear discriminant shrunk towards known anatomy."
    )


def _flags(summary: Summary) -> str:
    point = summary.operating_point
    if point is None:
        text = f"The thresholds that the folds' priors implied averaged {summary.threshold:.3f}"
    elif point.withheld:
        text = f"Nobody was flagged, because {point.withheld}"
    elif point.flag_top:
        text = f"The {point.flag_top} highest-scoring undiagnosed participants were flagged"
    elif point.recall:
        text = f"A conformal threshold was set to catch {point.recall:.0%} of known cases"
    elif not isinstance(summary, TrainingSummary):
        text = f"The threshold of {summary.threshold:.3f} was carried over from training"
    else:
        text = "One threshold was set halfway from the median undiagnosed participant's score to "
        text += "the mean of the diagnosed"
        if point.given_prior or point.at_random:
            text += ", and moved towards the cut that the prevalence implies"
    return f"{text}. No reference stage was used for the score or the threshold."


def _prior(settings: Settings, summary: Summary) -> str:
    used, learner = summary.prior.used_in_training, settings.learner
    if settings.prior is not None:
        converted = f", which is {used:.2f} at the ages of the diagnosed" if summary.for_age else ""
        return f"The prevalence was given as {settings.prior:g}{converted}."
    if settings.prior_from != "teacher":
        how = f"estimated once by {settings.prior_from.upper()} from the pretrained features"
    elif learner.prior_estimator == "fixed" or learner.epochs == 1:
        return f"The class prior was fixed at {used:g}."
    else:
        once = learner.last_estimate <= learner.warmup_epochs
        when = "estimated once, after the warm-up," if once else "re-estimated during training"
        how = f"{when} by {_ESTIMATORS[learner.prior_estimator]}"
    return f"The class prior used in training was {how}, and ended at {used:.2f} on average."


def _partitions(settings: Settings, summary: Summary) -> str:
    if not isinstance(summary, TrainingSummary):
        text = f"The models of {summary.folds} fold(s), trained on another cohort, were averaged."
        return text + " Scores were re-centred on this cohort, using no label." * summary.recentred
    if settings.split == "given":
        text = "The given training and test folders were followed"
        if shared := summary.shared_participants:
            return f"{text}; {shared} participants were on both sides."
        if not summary.cohort.people_known:
            return f"{text}; participants could not be told apart, and may be on both sides."
        return f"{text}; no participant was found on both sides."
    if settings.split == "site":
        return f"Each of {summary.folds} sites was held out in turn."
    if summary.folds == 1:
        return "A fifth of the participants were held out for testing."
    return (
        f"Participants were cross-fitted in {summary.folds} folds, so that each was scored by "
        "a model that never saw them."
    )
