"""The figures in docs/validation/maps.md, for a run in the coronal view that has stages."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import ndimage

from adpu.explain.cam import CamExtractor
from adpu.explain.maps import Explainer
from adpu.preprocess.items import network_items
from adpu.present.maps import MapChoice
from adpu.runs.folder import RunFolder, settings_of
from adpu.runs.models import load_classifier
from adpu.runs.run_scans import RunScans

PEOPLE = 24
RESTORED_SHARE = 0.1


class Study:
    def __init__(self, path: Path) -> None:
        self.run = RunFolder(path)
        self.scans, self.items = RunScans(self.run), network_items(settings_of(self.run).preprocess)
        self.explainer, self.choice = Explainer(self.run, self.scans), MapChoice.for_run(self.run)

    def rows(self, fold: int, names: list[str]) -> list[dict[str, float | str]]:
        """Judge each kind of map of these people, whom this fold's model scored."""
        own, typical, _ = self.explainer.prepare(fold, self.choice)
        torch.manual_seed(fold)
        shuffled = replace(own, classifier=load_classifier(self.run, fold))
        for weight in shuffled.classifier.learned.parameters():
            weight.data = weight.data.flatten()[torch.randperm(weight.numel())].view_as(weight)
        its_typical = typical if own.is_frozen else shuffled.typical(self.explainer.reference)
        last, rows = CamExtractor(own.classifier, settings_of(self.run).network.stages), []

        def logit(images: np.ndarray) -> float:
            return float(own.classifier(torch.from_numpy(images)[:, None]).mean())

        for name in names:
            stack, method = self.scans.stack(name), self.choice.method
            images = np.asarray(self.items.of(stack), np.float32)
            size, nothing = images.shape, np.zeros((len(images), 1, 1, 1), np.float32)
            maps = {
                "The default": own.signed_maps(images, typical, method),
                "Not moved to the pixels that differ": own._to_pixels(
                    own.cell_maps(images, typical.activations, method), size
                ),
                "Plain Grad-CAM at the last layer": last._to_pixels(
                    last.cell_maps(images, nothing, "gradcam"), size
                ),
                "The trained weights shuffled": shuffled.signed_maps(images, its_typical, method),
                "The difference alone": ndimage.gaussian_filter(
                    np.abs(images - typical.images), 0.03 * size[1], axes=(1, 2)
                ),
            }
            scan, whole = self.explainer.map_of(name, self.choice), logit(images)
            for title, signed in maps.items():
                heat = self.items.onto_slices(signed).clip(0)
                share, chance = self.explainer.medial_temporal_share(replace(scan, heat=heat))
                strongest = signed > np.quantile(signed, 1 - RESTORED_SHARE)
                fall = whole - logit(np.where(strongest, typical.images, images))
                alike = np.corrcoef(heat[:, scan.seen].ravel(), scan.heat[:, scan.seen].ravel())
                figures = {"share": share, "chance": chance, "fall": fall, "r": alike[0, 1]}
                rows.append({"map": title} | figures)
        return rows


def main(path: Path) -> None:
    study = Study(path)
    people = study.run.participants.query("not outside_age_range and reference == 'diseased'")
    chosen = people.sample(min(PEOPLE, len(people)), random_state=0).groupby("fold").participant
    table = pd.DataFrame(row for fold, own in chosen for row in study.rows(int(fold), list(own)))
    print(table.groupby("map", sort=False).agg(["mean", "sem"]).round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, metavar="RUN")
    main(parser.parse_args().run)
