"""The loss: nnPU + λ1·consistency + λ2·sharpening.

Every mean is written as a weighted sum, so that the sums of several processes add up to those of
the whole batch. Only then is the clamp applied.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from adpu.learn.settings import LearnerSettings


class Weights(NamedTuple):
    """The weights of a batch's rows. Over a whole batch, `labelled` and `everyone` sum to 1."""

    labelled: Tensor  # estimates a mean over L
    everyone: Tensor  # estimates a mean over all of X, the labelled included
    known_negative: Tensor  # the part of `everyone` that falls on confirmed negatives
    # Where X is reweighted, `labelled` is too, so as to cancel the positives hidden in X without
    # bias. Missed positives are still counted over L as it is, which X was weighted to resemble.
    unweighted: Tensor | None = None


class RiskSums(NamedTuple):
    """The terms of the loss. With the logistic surrogate, read softplus for sigmoid."""

    labelled: Tensor  # R_L, the mean over L of sigmoid(−f)
    everyone: Tensor  # R_X, the mean over X of sigmoid(f)
    known_negative: Tensor  # the confirmed negatives' part of R_X
    consistency: Tensor
    sharpening: Tensor
    labelled_logit: Tensor  # the mean over L of f, which the logistic loss needs
    missed: Tensor  # R_L under the `unweighted` weights


def risk_sums(
    student: Tensor, teacher: Tensor, weights: Weights, settings: LearnerSettings
) -> RiskSums:
    """Sum the terms of the loss from logits. Gradients flow through `student` alone."""
    score, fixed, teacher = student.sigmoid(), student.detach(), teacher.detach()
    confident = weights.everyone * (fixed.abs().sigmoid() >= settings.confidence)
    sharpened = (fixed / settings.temperature).sigmoid()
    logistic = settings.surrogate == "logistic"
    as_positive = softplus(-student) if logistic else (-student).sigmoid()
    as_negative = softplus(student) if logistic else score
    unweighted = weights.labelled if weights.unweighted is None else weights.unweighted
    sums = RiskSums(
        labelled=(weights.labelled * as_positive).sum(),
        everyone=(weights.everyone * as_negative).sum(),
        known_negative=(weights.known_negative * as_negative).sum(),
        consistency=(confident * (student - teacher).square()).sum(),
        sharpening=(confident * (score - sharpened).square()).sum(),
        labelled_logit=(weights.labelled * (student if logistic else fixed)).sum(),
        missed=(as_positive * unweighted).sum(),
    )
    if settings.sharpening_target != "teacher":
        return sums
    sure = weights.everyone * (teacher.abs().sigmoid() >= settings.confidence)
    cross_entropy = softplus(student) - student * (teacher / settings.temperature).sigmoid()
    return sums._replace(sharpening=(sure * cross_entropy).sum())


def pu_risk(
    sums: RiskSums, prior: float, labelled_share: float, settings: LearnerSettings
) -> Tensor:
    """π·R_L + max(0, R_X + π·R_L − π), or the variant that the settings name."""
    logistic = settings.surrogate == "logistic"
    # The loss of L taken as negative: softplus(f) = softplus(−f) + f, sigmoid(f) = 1 − sigmoid(−f).
    as_negative = sums.labelled + sums.labelled_logit if logistic else 1 - sums.labelled
    if settings.risk == "unlabelled_as_negative":
        # Both classes weigh the same, as if as many unlabelled were drawn as there are labelled.
        unlabelled = (sums.everyone - labelled_share * as_negative) / (1 - labelled_share)
        return (sums.missed + unlabelled) / 2

    # Confirmed negatives need no estimate, so they stay outside the clamp.
    known = prior * sums.missed + sums.known_negative
    unknown = sums.everyone - sums.known_negative
    negative = (
        unknown - prior * as_negative if logistic else unknown + prior * sums.labelled - prior
    )
    if settings.risk == "upu":
        return known + negative
    clamped = known + negative.clamp(min=0)
    if settings.below_zero == "clamp":
        return clamped
    # Kiryo et al. 2017: the clamped value, but a gradient that lifts the negative term back to 0.
    lifting = sums.known_negative - negative
    return torch.where(negative < 0, clamped.detach() + lifting - lifting.detach(), clamped)


def sharpening_ramp(progress: float) -> float:
    """Rises from 0 to 1 on a cosine as `progress` does."""
    return (1 - math.cos(math.pi * progress)) / 2
