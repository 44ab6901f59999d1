"""The part of training that needn't wait for the whole cohort: the frozen layers."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
import torch

from adpu.anatomy.segmentation import MOST_PICTURES
from adpu.cohort.participants import Sample
from adpu.learn.bags import Bags
from adpu.learn.data import allocate, fresh_bags
from adpu.learn.hardware import Hardware
from adpu.learn.settings import OWN_BACKBONE
from adpu.preprocess.items import network_items
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack
from adpu.runs.models import pretrained_classifier
from adpu.runs.plan import plan_run
from adpu.scans.scan import Scan
from adpu.settings import Settings


class HeadStart:
    """Runs the frozen layers on each visit once it is cut, while others are read and segmented.

    It follows the plan that the tables promise, which unusable scans may yet change. The head must
    wait for the last scan, since any scan may join two people, and so change the folds.
    """

    def __init__(self, asked: Settings, hardware: Hardware) -> None:
        self._asked, self._hardware, self._lock = asked, hardware, threading.Lock()
        self._rows: dict[str, tuple[int, int]] = {}  # the first and how many, by cache key
        self._used = 0

    def begin(
        self, found: PreprocessSettings, visits: Sequence[Sequence[Scan]], diagnosed: int
    ) -> Callable[[Stack], None] | None:
        """Make room for these visits. Gives what takes their stacks, unless the plan needs more."""
        heads = all(scans[0].kind != "picture" for scans in visits)
        self._plan = plan = plan_run(self._asked, found, diagnosed, heads)[0]
        own = plan.transform_check is not None or plan.network.backbone == OWN_BACKBONE
        plain = plan.augmentation.views == 1 and plan.preprocess.shows_tissue and not own
        if not plain or self._hardware.processes.size > 1:
            return None
        self._items = network_items(plan.preprocess)
        self._frozen = self._hardware.place(pretrained_classifier(plan).frozen)
        slices = [len(scans) if scans[0].kind == "picture" else MOST_PICTURES for scans in visits]
        most = 1 if plan.preprocess.sees == "brain" else MOST_PICTURES
        shape = self._outputs(np.zeros((1, *self._items.size), np.float32)).shape[1:]
        self._kept = allocate((2 * int(np.minimum(slices, most).sum()), *shape), self._hardware)
        return self._add

    def bags(self, plan: Settings, samples: Sequence[Sample]) -> Bags | None:
        """The same as `training_bags` gives; None unless the plan held and every visit is here."""
        rows = [self._rows.get(one.stack.cache_key) for one in samples]
        if not all(rows) or _frozen_part(plan) != _frozen_part(self._plan):
            self._kept = torch.empty(0)
            return None
        return Bags(
            lambda items, _keys: self._kept.index_select(
                0, torch.from_numpy(items).to(self._kept.device, non_blocking=True)
            ),
            *np.array(rows).T,
        )

    def _add(self, stack: Stack) -> None:
        outputs = self._outputs(self._items.of(stack))
        with self._lock:
            first, self._used = self._used, self._used + len(outputs)
        if first + len(outputs) <= len(self._kept):  # scans tried in others' place may not fit
            self._kept[first : first + len(outputs)] = outputs
            self._rows[stack.cache_key] = first, len(outputs)

    def _outputs(self, items: np.ndarray) -> torch.Tensor:
        bags = fresh_bags([items], self._frozen, self._plan.augmentation, self._hardware)
        return bags.fetch(np.arange(len(items)), None)


def _frozen_part(plan: Settings) -> tuple[object, ...]:
    return plan.network, plan.preprocess.sees, plan.augmentation.views
