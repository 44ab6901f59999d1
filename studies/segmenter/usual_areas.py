"""Write the mean area of each structure in each coronal plane of the template, over IXI's maps.

python studies/segmenter/usual_areas.py DATA adpu/anatomy/usual_areas.csv
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from anatomies import held_out, load_subjects
from train import HIPPOCAMPUS_Y

from adpu.synthetic.anatomy import Anatomy, Tissue
from adpu.synthetic.painting import labels_at

LEVELS = np.arange(-114, 84, 2)


def usual_areas(anatomies: list[Anatomy]) -> pd.DataFrame:
    """In mm², over both sides. The hippocampus's level is counted from each person's own."""
    axes = torch.tensor(LEVELS * 1.0), torch.arange(-84, 85, 1.5), torch.arange(-84, 100, 1.5)
    y, x, z = torch.meshgrid(*(axis.float() for axis in axes), indexing="ij")
    total = np.zeros((len(LEVELS), len(Tissue)))
    for anatomy in anatomies:
        shift = anatomy.hippocampi[:, 1].mean() - HIPPOCAMPUS_Y
        labels = labels_at(anatomy, torch.stack([x, y + shift, z], -1)).flatten(1)
        total += [np.bincount(plane, minlength=len(Tissue)) for plane in labels.numpy()]
    areas = total * 1.5**2 / len(anatomies)
    columns = {
        "y": LEVELS,
        "hippocampus": areas[:, Tissue.HIPPOCAMPUS],
        "amygdala": areas[:, Tissue.AMYGDALA],
        "temporal_horn": areas[:, Tissue.HORN],
        "ventricles": areas[:, Tissue.VENTRICLE],
        "brain": areas[:, Tissue.HIPPOCAMPUS :].sum(axis=1),
    }
    return pd.DataFrame(columns).round(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    subjects = load_subjects(options.data, without=held_out(options.data))
    usual_areas([one.anatomy for one in subjects]).to_csv(options.out, index=False)
