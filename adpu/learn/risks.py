"""The loss: nnPU + λ1·consistency + λ2·sharpening.

Every mean is written as a weighted sum, so that the sums of several processes add up to those of
the whole batch. Only then is the clamp applied.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from adpu.learn.settings import LearnerSettings


class Weights(NamedTuple):
    """Per row of a batch. Over a whole batch, `labelled` and `everyone` each sum to 1."""

    labelled: Tensor  # estimates a mean over L
    everyone: Tensor  # estimates a mean over all of X, the labelled included
    known_negative: Tensor  # the part of `everyone` that falls on confirmed negatives


class RiskSums(NamedTuple):
    labelled: Tensor  # R_L, the mean over L of sigmoid(−f)
    everyone: Tensor  # R_X, the mean over X of sigmoid(f)
    known_negative: Tensor  # the confirmed negatives' part of R_X
    consistency: Tensor
    sharpening: Tensor


def risk_sums(
    student: Tensor, teacher: Tensor, weights: Weights, settings: LearnerSettings
) -> RiskSums:
    """`student` and `teacher` are logits. Gradients flow through `student` alone."""
    score, fixed, teacher = student.sigmoid(), student.detach(), teacher.detach()
    confident = weights.everyone * (fixed.abs().sigmoid() >= settings.confidence)
    if settings.consistency_on == "logits":
        disagreement = student - teacher
    else:
        disagreement = score - teacher.sigmoid()
    if settings.sharpening_target == "soft":
        sharpened = (fixed / settings.temperature).sigmoid()
    else:
        sharpened = (fixed > 0).to(score.dtype)
    return RiskSums(
        labelled=(weights.labelled * (-student).sigmoid()).sum(),
        everyone=(weights.everyone * score).sum(),
        known_negative=(weights.known_negative * score).sum(),
        consistency=(confident * disagreement.square()).sum(),
        sharpening=(confident * (score - sharpened).square()).sum(),
    )


def pu_risk(
    sums: RiskSums, prior: float, labelled_share: float, settings: LearnerSettings
) -> Tensor:
    """π·R_L + max(0, R_X + π·R_L − π), or the variant that the settings name."""
    if settings.risk == "unlabelled_as_negative":
        # Both classes weigh the same, as if as many unlabelled were drawn as there are labelled.
        unlabelled = (sums.everyone - labelled_share * (1 - sums.labelled)) / (1 - labelled_share)
        return (sums.labelled + unlabelled) / 2

    # Confirmed negatives need no estimate, so they stay outside the clamp.
    known = prior * sums.labelled + sums.known_negative
    negative = sums.everyone - sums.known_negative + prior * sums.labelled - prior
    if settings.risk == "upu":
        return known + negative
    clamped = known + negative.clamp(min=0)
    if settings.below_zero == "clamp":
        return clamped
    # Kiryo et al. 2017: the clamped value, but a gradient that lifts the negative term back to 0.
    return torch.where(negative < 0, clamped.detach() + negative.detach() - negative, clamped)


def sharpening_ramp(progress: float) -> float:
    """Rises from 0 to 1 on a cosine as `progress` does."""
    return (1 - math.cos(math.pi * progress)) / 2
