"""The learner's settings. `plan` chooses some of them from the data."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

OWN_BACKBONE = "own"  # a network that is given in Python


class LearnerSettings(BaseModel):
    """See docs/concepts/method.md for the formulas that these names stand in."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    risk: Literal["nnpu", "upu", "unlabelled_as_negative"] = "nnpu"
    surrogate: Literal["sigmoid", "logistic"] = "sigmoid"
    below_zero: Literal["clamp", "ascend"] = "ascend"

    prior_estimator: Literal[
        "anchored_mixture", "rank_mixture", "mixture", "bbe", "pseudo_labels", "fixed"
    ] = "anchored_mixture"
    initial_prior: float = Field(0.5, gt=0, lt=1)
    anchor_share: float = Field(0.2, gt=0, lt=1)
    anchor_until: float = Field(0.5, gt=0, le=1)
    least_rank_slope: float = Field(5.0, ge=1, le=50)  # of the rank mixture

    teacher_decay: float = Field(0.999, ge=0, lt=1)  # 0: the teacher is the student
    teacher_ramp: bool = True
    consistency_weight: float = Field(0.0, ge=0)
    confidence: float = Field(0.8, ge=0.5, le=1)
    sharpening_weight: float = Field(1.0, ge=0)
    # "teacher": cross-entropy with the teacher's sharpened score of the unaugmented item.
    sharpening_target: Literal["soft", "teacher"] = "teacher"
    temperature: float = Field(0.1, gt=0, le=1)

    epochs: int = Field(8, ge=1)
    warmup_epochs: int = Field(2, ge=0)
    prior_free_warmup: bool = True  # warm up on L against the unlabelled, with the logistic loss
    learning_rate: float = Field(1e-4, gt=0)
    cosine_decay: bool = True
    weight_decay: float = Field(0.0, ge=0)
    unlabelled_per_batch: int = Field(16, ge=1)
    labelled_per_batch: int = Field(6, ge=1)
    items_per_bag: int = Field(4, ge=1)
    freeze_batch_norm: bool = True

    @property
    def has_anchors(self) -> bool:
        estimates = self.epochs > max(1, self.warmup_epochs)
        return estimates and self.prior_estimator in ("anchored_mixture", "rank_mixture", "bbe")

    @property
    def last_estimate(self) -> int:
        """After this many epochs the prior is estimated once more, and then stays put."""
        if not self.has_anchors:
            return self.epochs
        return max(1, self.warmup_epochs, round(self.anchor_until * self.epochs))


class NetworkSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    backbone: str = "resnet18.a1_in1k"
    weights: str = ""  # a local safetensors file; empty for timm's own download
    used_blocks: int | None = Field(None, ge=2)  # of a ResNet, with its stem; None is all
    trained_blocks: int = Field(1, ge=0)  # counted from the end; ResNet-18 has 8 and its stem
    standardise_head: bool = True
    head_gain: float = Field(15.0, gt=0)

    @property
    def stages(self) -> int:
        """How many of a ResNet-18's four stages are used, in whole or in part."""
        return min(4, (self.used_blocks or 9) // 2)


class CrossFitSettings(BaseModel):
    seed: int = 0
    bags: Literal["participant", "slice"] = "participant"
    prior: float | None = Field(None, gt=0, lt=1)
    prior_from: Literal["teacher", "pe", "km1", "km2", "tice", "cdmm"] = "teacher"
    train_rival: bool = True
    inner_folds: int = Field(3, ge=1, le=10)  # to weigh the network by; 1 is none
    match_age: bool = True
    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"

    network: NetworkSettings = NetworkSettings()
    learner: LearnerSettings = LearnerSettings()
