"""The method as one would write it from MONAI's classification tutorial and the paper.

It shares no training code with adpu. It is a yardstick for speed, so it must stay plain but not
be slowed: it doesn't augment, and it drops MONAI's metadata before caching.
"""

import copy
import math
from collections.abc import Mapping, Sequence

import numpy as np
import timm
import torch
from monai.data import CacheDataset, DataLoader
from monai.transforms import Compose, EnsureTyped, NormalizeIntensityd, RepeatChanneld
from sklearn.mixture import GaussianMixture
from torch import Tensor

from adpu.learn.gpus import has_shared_memory
from adpu.learn.settings import LearnerSettings

_LOADER_WORKERS_ON_GPU = 4


class Straightforward:
    def __init__(
        self,
        backbone: str,
        pretrained: Mapping[str, Tensor],
        settings: LearnerSettings,
        device: torch.device,
    ) -> None:
        student = timm.create_model(backbone)
        student.load_state_dict(pretrained, strict=False)
        student.reset_classifier(1)  # type: ignore[operator]
        # As adpu's does. From a random head, a short schedule may never get above chance.
        for weight in student.get_classifier().parameters():  # type: ignore[operator]
            torch.nn.init.zeros_(weight)
        self.student = student.to(device)
        self.teacher = copy.deepcopy(self.student).eval().requires_grad_(False)
        self.prior = settings.initial_prior
        self._settings, self._device = settings, device
        self._optimiser = torch.optim.Adam(
            self.student.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
        )
        self._schedule = torch.optim.lr_scheduler.CosineAnnealingLR(
            self._optimiser, settings.epochs
        )
        self._epoch = self._step = 0

    def load(self, people: Sequence[np.ndarray], labelled: Sequence[bool]) -> None:
        """`people` holds each training person's slices."""
        self._loader = self._cached(people, labelled, shuffle=True)

    def train_epoch(self) -> None:
        settings = self._settings
        past_warmup = self._epoch >= settings.warmup_epochs
        if past_warmup:
            scores = self._logits(self._loader).sigmoid().double().numpy()
            mixture = GaussianMixture(2, random_state=0).fit(scores[:, None])
            self.prior = float(mixture.weights_[mixture.means_.argmax()])
        for index, batch in enumerate(self._loader):
            images, labelled = batch["image"].to(self._device), batch["label"].to(self._device)
            logits = self.student(images).squeeze(1)
            loss = nnpu_loss(logits, labelled, self.prior)
            if past_warmup:
                done = self._epoch + index / len(self._loader) - settings.warmup_epochs
                loss = loss + self._other_terms(images, logits, done)
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.step()
            self._update_teacher()
        self._schedule.step()
        self._epoch += 1

    def person_logits(self, people: Sequence[np.ndarray]) -> np.ndarray:
        logits = self._logits(self._cached(people, [False] * len(people), shuffle=False))
        return np.array([float(own.mean()) for own in logits.split([len(one) for one in people])])

    def _other_terms(self, images: Tensor, logits: Tensor, epochs_past_warmup: float) -> Tensor:
        settings, scores = self._settings, logits.sigmoid()
        with torch.no_grad():
            targets = self.teacher(images).squeeze(1)
            confident = torch.maximum(scores, 1 - scores) >= settings.confidence
            sharpened = (logits / settings.temperature).sigmoid()
        consistency = (confident * (logits - targets) ** 2).mean()
        sharpening = (confident * (scores - sharpened) ** 2).mean()
        progress = epochs_past_warmup / (settings.epochs - settings.warmup_epochs)
        ramp = (1 - math.cos(math.pi * progress)) / 2
        return (
            settings.consistency_weight * consistency
            + settings.sharpening_weight * ramp * sharpening
        )

    @torch.no_grad()
    def _update_teacher(self) -> None:
        decay = min(self._settings.teacher_decay, (1 + self._step) / (10 + self._step))
        pairs = zip(
            self.teacher.state_dict().values(), self.student.state_dict().values(), strict=True
        )
        for old, new in pairs:
            if old.is_floating_point():
                old.mul_(decay).add_(new, alpha=1 - decay)
        self._step += 1

    @torch.no_grad()
    def _logits(self, loader: DataLoader) -> Tensor:
        outputs = [self.teacher(batch["image"].to(self._device)) for batch in loader]
        return torch.cat(outputs).squeeze(1).cpu()

    def _cached(
        self, people: Sequence[np.ndarray], labelled: Sequence[bool], shuffle: bool
    ) -> DataLoader:
        rows = [
            {"image": picture[None].astype(np.float32), "label": float(label)}
            for slices, label in zip(people, labelled, strict=True)
            for picture in slices
        ]
        transforms = Compose(
            [
                RepeatChanneld("image", 3),
                NormalizeIntensityd(
                    "image",
                    subtrahend=np.array([0.485, 0.456, 0.406]),
                    divisor=np.array([0.229, 0.224, 0.225]),
                    channel_wise=True,
                ),
                EnsureTyped("image", track_meta=False),
            ]
        )
        settings, on_gpu = self._settings, self._device.type == "cuda"
        workers = _LOADER_WORKERS_ON_GPU if on_gpu and has_shared_memory() else 0
        return DataLoader(
            CacheDataset(rows, transforms, progress=False),
            batch_size=settings.labelled_per_batch + settings.unlabelled_per_batch,
            shuffle=shuffle,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=on_gpu,
        )


def nnpu_loss(logits: Tensor, labelled: Tensor, prior: float) -> Tensor:
    on_labelled = ((-logits).sigmoid() * labelled).sum() / labelled.sum().clamp(min=1)
    return prior * on_labelled + (logits.sigmoid().mean() + prior * on_labelled - prior).relu()
