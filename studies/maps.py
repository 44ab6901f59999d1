"""The figures in docs/validation/maps.md, for a run in the coronal view that has stages.

python studies/maps.py RUN
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from adpu.explain.cam import CamExtractor
from adpu.explain.maps import Explainer
from adpu.preprocess.items import network_items
from adpu.present.maps import MapChoice, ScanMap
from adpu.runs.folder import RunFolder, settings_of
from adpu.runs.models import load_classifier
from adpu.runs.run_scans import RunScans

PEOPLE = 30  # of each group


class Study:
    def __init__(self, path: Path) -> None:
        self.run = RunFolder(path)
        self.scans, self.items = RunScans(self.run), network_items(settings_of(self.run).preprocess)
        self.explainer, self.choice = Explainer(self.run, self.scans), MapChoice.for_run(self.run)

    def default(self, people: pd.DataFrame) -> list[ScanMap]:
        return [self.explainer.map_of(name, self.choice) for name in people.participant]

    def control(
        self, people: pd.DataFrame, choice: MapChoice, subtract: bool, shuffle: bool
    ) -> list[ScanMap]:
        maps = {}
        for fold, members in people.groupby("fold"):
            torch.manual_seed(int(fold))
            classifier = load_classifier(self.run, int(fold))
            for weight in classifier.parameters() if shuffle else ():
                weight.data = weight.data.flatten()[torch.randperm(weight.numel())].view_as(weight)
            extractor = CamExtractor(classifier, choice.layer)
            typical = subtract * extractor.typical_activations(self.explainer.reference)
            for name in members.participant:
                stack = self.scans.stack(name)
                heat = extractor.signed_maps(np.array(self.items.of(stack)), typical, choice.method)
                maps[name] = ScanMap(stack.slices, self.items.onto_slices(heat).clip(0), False)
        return [maps[name] for name in people.participant]

    def figures(self, scan: ScanMap, default: ScanMap) -> dict[str, float]:
        (share, chance), seen = (
            self.explainer.medial_temporal_share(scan),
            self.items.medial_temporal()[1],
        )
        heat = scan.heat[:, seen]
        return {
            "share": share,
            "chance": chance,
            "next slice": np.corrcoef(heat[1:].ravel(), heat[:-1].ravel())[0, 1],
            "with the default": np.corrcoef(heat.ravel(), default.heat[:, seen].ravel())[0, 1],
            "over 1": (heat > 1).mean(),
        }


def main(path: Path) -> None:
    study = Study(path)
    people = study.run.participants.query("not outside_age_range").sample(frac=1, random_state=0)
    diseased, healthy = (
        people[people.reference == one][:PEOPLE] for one in ("diseased", "healthy")
    )
    maps = {
        "The default, diseased": study.default(diseased),
        "The default, healthy": study.default(healthy),
        "Nothing subtracted": study.control(diseased, study.choice, False, False),
        "Plain Grad-CAM, layer 4": study.control(diseased, MapChoice("gradcam", 4), False, False),
        "All weights shuffled": study.control(diseased, study.choice, True, True),
    }
    for title, own in maps.items():
        defaults = own if "default" in title else maps["The default, diseased"]
        table = pd.DataFrame(map(study.figures, own, defaults))
        print(
            title, *(f"| {name} {one.mean():.3f} ± {one.sem():.3f}" for name, one in table.items())
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
