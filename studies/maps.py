"""The figures in docs/validation/maps.md: do the maps find the atrophy that was planted?

    adpu demo --out demo
    python studies/maps.py demo

Layers and methods are compared on some of the people. The default is then checked on the others,
which is all that --check-only does.
"""

import sys
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import torch
from scipy.stats import spearmanr

from adpu.explain.cam import CamExtractor
from adpu.explain.maps import Explainer
from adpu.preprocess.geometry import resample, to_itk
from adpu.preprocess.views import AxialSlicesd
from adpu.present.maps import LAYER_TITLES, METHOD_TITLES, MapChoice
from adpu.runs.folder import DEMO_COHORT, RunFolder, settings_of
from adpu.runs.models import load_classifier
from adpu.runs.run_scans import RunScans
from adpu.scans.scan import Volume

FOR_CHOOSING, FOR_CHECKING = 20, 40  # diseased people
HEALTHY = 20


class Study:
    def __init__(self, path: Path) -> None:
        self.run = RunFolder(path)
        self.scans = RunScans(self.run)
        self.explainer = Explainer(self.run, self.scans)
        self.people = self.run.participants.set_index("participant").sort_index()
        slab = settings_of(self.run).preprocess
        image = nibabel.load(path / DEMO_COHORT / "atrophy_mask.nii.gz")
        mask = to_itk(Volume(image.get_fdata(dtype=np.float32), image.affine))
        self.mask = (
            resample(mask, AxialSlicesd(slab).grid(), (slab.slices, slab.height, slab.width)) > 0.5
        )

    def measures(self, name: str, heat: np.ndarray) -> dict[str, float]:
        brain = self.scans.stack(name).slices > 0.05
        return {
            "chance": self.mask[brain].mean(),
            "in mask": heat[brain & self.mask].sum() / max(heat[brain].sum(), 1e-9),
            "top 1% in mask": self.mask[brain][
                heat[brain] >= np.percentile(heat[brain], 99)
            ].mean(),
            "peak in mask": self.mask.flat[heat.argmax()],
            "over 1": (heat[brain] > 1).mean(),
        }

    def maps(self, names: list[str], choice: MapChoice) -> dict[str, np.ndarray]:
        return {name: self.explainer.map_of(name, choice).heat for name in names}

    def plain_maps(self, names: list[str], choice: MapChoice) -> dict[str, np.ndarray]:
        """Without subtracting the typical activations."""
        maps = {}
        for name in names:
            probe, typical, _ = self.explainer.prepare(int(self.people.fold[name]), choice)
            signed = probe.signed_maps(self.scans.stack(name).slices, 0 * typical, choice.method)
            maps[name] = signed.clip(0)
        return maps

    def randomised_maps(self, names: list[str], part: str) -> dict[str, np.ndarray]:
        """Each tensor's values are shuffled, anew for each fold, which keeps their sizes."""
        maps, choice = {}, MapChoice()
        for fold, members in self.people.loc[names].groupby("fold"):
            torch.manual_seed(int(fold))
            classifier = load_classifier(self.run, int(fold))
            for weight in classifier.get_submodule(part).parameters():
                weight.data = weight.data.flatten()[torch.randperm(weight.numel())].view_as(weight)
            probe = CamExtractor(classifier, choice.layer)
            typical = probe.typical_activations(self.explainer.reference)
            for name in members.index:
                signed = probe.signed_maps(self.scans.stack(name).slices, typical, choice.method)
                maps[name] = signed.clip(0)
        return maps

    def table(self, maps: dict[str, np.ndarray]) -> pd.DataFrame:
        rows = {name: self.measures(name, heat) for name, heat in maps.items()}
        return pd.DataFrame(rows).T.astype(float)

    def similarity(self, name: str, first: np.ndarray, second: np.ndarray) -> float:
        brain = self.scans.stack(name).slices > 0.05
        return spearmanr(first[brain], second[brain]).statistic


def report(title: str, table: pd.DataFrame) -> None:
    figures = (f"{name} {one.mean():.3f} ± {one.sem():.3f}" for name, one in table.items())
    print(f"{title:<28} n={len(table)}  " + "  ".join(figures), flush=True)


def main(path: Path, compare: bool) -> None:
    study = Study(path)
    people, auc = study.people, study.run.summary["metrics"]["auc"]["value"]
    diseased = people.index[people.reference == "diseased"].tolist()
    choosing, checking = diseased[:FOR_CHOOSING], diseased[FOR_CHOOSING:][:FOR_CHECKING]
    healthy = people.index[people.reference == "healthy"].tolist()[:HEALTHY]
    print(f"{len(people)} people, AUC {auc:.3f}. Means ± standard errors over people.")
    for layer in LAYER_TITLES if compare else ():
        for method in METHOD_TITLES:
            choice = MapChoice(method, layer)
            report(str(choice), study.table(study.maps(choosing, choice)))

    print(f"\nThe default, {MapChoice()}, on other people")
    trained = study.maps(checking, MapChoice())
    table = study.table(trained)
    report("Diseased", table)
    for stage, rows in table.groupby(people.stage):
        report(f"  {stage}", rows)
    report("Healthy", study.table(study.maps(healthy, MapChoice())))
    controls = {
        "Nothing subtracted": lambda: study.plain_maps(checking, MapChoice()),
        "Plain Grad-CAM, layer 4": lambda: study.plain_maps(checking, MapChoice("gradcam", 4)),
        "TemplateAligner shuffled": lambda: study.randomised_maps(checking, "learned.head"),
        "All weights shuffled": lambda: study.randomised_maps(checking, ""),
    }
    for title, make in controls.items():
        maps = make()
        similarity = [study.similarity(name, trained[name], maps[name]) for name in maps]
        report(title, study.table(maps).drop(columns="over 1").assign(correlation=similarity))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--check-only" not in sys.argv)
