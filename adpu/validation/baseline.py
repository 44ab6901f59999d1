"""The paper's method, as one would write it from MONAI's classification tutorial.

It is the yardstick of `adpu speed`, so it shares no training code with adpu, and isn't slowed: it
doesn't augment, and it drops MONAI's metadata before caching.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from monai.data import CacheDataset, DataLoader
from monai.transforms import Compose, EnsureTyped, NormalizeIntensityd, RepeatChanneld
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from adpu.learn.settings import LearnerSettings

_MEAN, _SD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])  # ImageNet's
_BATCH = 32  # the paper's 128 would leave a short schedule only a few steps


def train_baseline(
    student: nn.Module, people: Sequence[np.ndarray], labelled: np.ndarray, paper: LearnerSettings
) -> nn.Module:
    """Train every layer on each person's slices, and return the teacher."""

    def average(old: Tensor, new: Tensor, steps: Tensor | int) -> Tensor:
        decay = min(paper.teacher_decay, int(steps) / (9 + int(steps)))
        return decay * old + (1 - decay) * new

    teacher = AveragedModel(student, avg_fn=average, use_buffers=True).eval()
    teacher.update_parameters(student)  # the first update only copies
    optimiser = torch.optim.Adam(
        student.parameters(), paper.learning_rate, weight_decay=paper.weight_decay
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, paper.epochs)
    loader, prior = _loader(people, labelled, shuffle=True), paper.initial_prior
    device = next(student.parameters()).device
    for epoch in range(paper.epochs):
        if (past_warmup := epoch - paper.warmup_epochs) >= 0:
            prior = mixture_prior(_logits(teacher, loader).sigmoid().double().numpy())
        for step, batch in enumerate(loader):
            images = batch["image"].to(device)
            logits = student(images).squeeze(1)
            loss = nnpu_loss(logits, batch["label"].to(device), prior)
            if past_warmup >= 0:
                with torch.no_grad():
                    targets = teacher(images).squeeze(1)
                    confident = logits.abs().sigmoid() >= paper.confidence
                    sharpened = (logits / paper.temperature).sigmoid()
                done = (past_warmup + step / len(loader)) / (paper.epochs - paper.warmup_epochs)
                ramp = paper.sharpening_weight * (1 - math.cos(math.pi * done)) / 2
                loss += paper.consistency_weight * (confident * (logits - targets) ** 2).mean()
                loss += ramp * (confident * (logits.sigmoid() - sharpened) ** 2).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            teacher.update_parameters(student)
        schedule.step()
    return teacher


def person_logits(network: nn.Module, people: Sequence[np.ndarray]) -> np.ndarray:
    logits = _logits(network, _loader(people, np.zeros(len(people)), shuffle=False))
    return np.array([float(own.mean()) for own in logits.split([len(one) for one in people])])


def mixture_prior(scores: np.ndarray) -> float:
    mixture = GaussianMixture(2, random_state=0).fit(scores[:, None])
    return float(mixture.weights_[mixture.means_.argmax()])


def nnpu_loss(logits: Tensor, labelled: Tensor, prior: float) -> Tensor:
    on_labelled = ((-logits).sigmoid() * labelled).sum() / labelled.sum().clamp(min=1)
    return prior * on_labelled + (logits.sigmoid().mean() + prior * on_labelled - prior).relu()


@torch.no_grad()
def _logits(network: nn.Module, loader: DataLoader) -> Tensor:
    device = next(network.parameters()).device
    return torch.cat([network(batch["image"].to(device)) for batch in loader]).squeeze(1).cpu()


def _loader(people: Sequence[np.ndarray], labelled: np.ndarray, shuffle: bool) -> DataLoader:
    rows = [
        {"image": picture[None].astype(np.float32), "label": np.float32(label)}
        for slices, label in zip(people, labelled, strict=True)
        for picture in slices
    ]
    normalise = NormalizeIntensityd("image", _MEAN, _SD, channel_wise=True)
    steps = Compose([RepeatChanneld("image", 3), normalise, EnsureTyped("image", track_meta=False)])
    return DataLoader(CacheDataset(rows, steps, progress=False), batch_size=_BATCH, shuffle=shuffle)
