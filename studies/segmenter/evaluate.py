"""The segmenter's figures in docs/validation/segmenter.md, from `adpu measure` alone.

python studies/segmenter/evaluate.py DATA SCRATCH
"""

import argparse
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from anatomies import held_out

import adpu

HIPPOCAMPI = {17: 48, 53: 47}  # FreeSurfer's numbers, and those of the hand labels


def measured(scans: Path, out: Path) -> pd.DataFrame:
    if not (out / "measures.csv").exists():
        adpu.measure(scans, out)
    print(f"{out.name}: {len(pd.read_csv(out / 'scans-to-check.csv'))} scans to look at")
    return pd.read_csv(out / "measures.csv")


def against_hand_labels(data: Path, scratch: Path) -> None:
    table, dice = measured(data / "miccai2012/brains", scratch / "miccai"), []
    for row in table.itertuples():
        ours = np.asarray(nib.load(scratch / "miccai" / row.segmentation).dataobj)
        hand = nib.load(data / f"miccai2012/labels/{row.participant}_{row.session}.nii.gz")
        for own, theirs in HIPPOCAMPI.items():
            first, second = ours == own, np.asarray(hand.dataobj) == theirs
            dice.append(2 * (first & second).sum() / (first.sum() + second.sum()))
    print(f"Dice: {np.mean(dice):.3f} ({min(dice):.3f} to {max(dice):.3f}), n={len(dice)}")
    volumes = table.groupby("participant").hippocampus_ml
    rescans = ((volumes.max() - volumes.min()) / volumes.mean())[volumes.size() > 1]
    print(f"Rescans differ by: {', '.join(f'{one:.1%}' for one in rescans)}")


def against_dlmuse(data: Path, scratch: Path) -> None:
    table = measured(data / "ixi/heads", scratch / "ixi").set_index("participant")
    table = table.loc[[name.split(".")[0] for name in held_out(data)]]
    theirs = pd.read_csv(data / "ixi/volumes.csv", index_col="ID").loc[table.index] / 1000
    for ours, name in {
        "hippocampus_ml": "hippocampus",
        "amygdala_ml": "amygdala",
        "temporal_horn_ml": "temporal_horn",
        "ventricles_ml": "ventricle",
        "brain_ml": "brain",
        "intracranial_ml": "icv",
    }.items():
        volume = theirs.filter(like=name).sum(axis=1)
        ratio = table[ours].sum() / volume.sum()
        print(
            f"{ours} against DLMUSE: r={table[ours].corr(volume):.3f}, {ratio:.2f}×, n={len(table)}"
        )


def across_contrasts(data: Path, scratch: Path) -> None:
    names = ("T1W", "T2W", "FLAIR")
    rows = [measured(data / f"clinical-contrasts/{n}.nii.gz", scratch / n).iloc[0] for n in names]
    columns = ["hippocampus_ml", "temporal_horn_ml", "medial_temporal", "occupancy", "protocol"]
    print(pd.DataFrame(rows, names)[columns].to_string())


def against_published_volumes(data: Path, scratch: Path) -> None:
    """Of all ten pictures of each OASIS-1 visit, and of the middle one alone."""
    published = pd.read_csv(data / "oasis1-hippocampus.csv").merge(
        pd.read_csv(data / "cohort-tables/oasis_cross-sectional.csv")
    )
    published["volume"] = (published.LeftHippoVol + published.RightHippoVol) / published.eTIV
    for path in (data / "oasis1-coronal").glob("*/*.95.png"):
        (folder := scratch / "single" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    for name, scans in (("pictures", data / "oasis1-coronal"), ("picture", scratch / "single")):
        table = measured(scans, scratch / name)
        both = table.assign(ID=table.participant + "_" + table.session).merge(published)
        print(f"medial_temporal: r={both.medial_temporal.corr(both.volume):.3f}, n={len(both)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    options = parser.parse_args()
    for study in (against_hand_labels, against_dlmuse, across_contrasts, against_published_volumes):
        study(options.data, options.scratch)
