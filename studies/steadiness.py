"""How far does a score move when the scanner changes? For docs/validation/results.md.

    python studies/steadiness.py DATA RUN SCRATCH

RUN is one that studies/coronal.py trained. All changes are synthetic, but for `clinical-contrasts`.
Moves are in standard deviations of the run's undiagnosed, and positive towards disease.
"""

import argparse
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from coronal import TABLE, published
from PIL import Image
from scipy.special import logit

import adpu
from adpu.cli import main


def thick(values: np.ndarray, axis: int, voxels: float) -> np.ndarray:
    """As if scanned in slices this many voxels thick, and then resampled."""
    length = values.shape[axis]
    apart = np.abs(np.arange(0, length + voxels - 1, voxels)[:, None] - np.arange(length))
    down = (voxels / 2 + 0.5 - apart).clip(1e-9, 1)
    both = (1 - apart.T / voxels).clip(0) @ (down / down.sum(axis=1, keepdims=True))
    return np.moveaxis(np.tensordot(both, values, (1, axis)), 0, axis)


def changed(values: np.ndarray, name: str) -> np.ndarray:
    """`values` runs from 0 to 1, with axes from back to front, top to bottom, and side to side."""
    kind, _, amount = name.partition(" ")
    if kind == "gamma":
        return values ** float(amount)
    if kind == "noise":
        noise = np.random.default_rng(0).normal(0, float(amount), values.shape)
        return (values + noise * (values > 0)).clip(0)
    if kind in ("coronal", "axial"):
        return thick(values, int(kind == "axial"), float(amount))
    return values


def standard_scores(run: adpu.Run, scans: Path, labels: Path, *options: str) -> pd.Series:
    out = scans.with_name(f"{scans.name}-scores")
    if not (out / "summary.json").exists():
        given = ["--mri-dir", str(scans), "--labels", str(labels), "--out", str(out), *options]
        assert main(["predict", str(run.path), *given]) == 0
    people = adpu.load_run(out).participants.set_index("participant")
    print(f"{scans.name}: {len(people)} scored, {people.flagged.sum()} flagged")
    return logit(people.score)


def on_pictures(data: Path, run: adpu.Run, scratch: Path) -> pd.DataFrame:
    old = published(data).query("Age >= 60")
    groups = {
        "healthy": old[old.CDR == 0].sample(40, random_state=0),
        "demented": old[old.CDR >= 1],
    }
    scores = {}
    for name in ("none", "gamma 0.7", "gamma 1.5", "noise 0.06", "axial 3", "axial 5", "coronal 5"):
        for visit in pd.concat(groups).ID:
            paths = sorted((data / "oasis1-coronal" / visit).glob("*.png"))
            grey = np.array([Image.open(path).convert("L") for path in paths], float)
            pictures = changed(grey / np.percentile(grey, 99.9), name)
            (scratch / name / visit).mkdir(parents=True, exist_ok=True)
            for path, picture in zip(paths, (200 * pictures).clip(0, 255), strict=True):
                Image.fromarray(picture.astype(np.uint8)).save(scratch / name / visit / path.name)
        scores[name] = standard_scores(run, scratch / name, data / TABLE)
    moves = pd.DataFrame(scores).drop(columns="none").sub(scores["none"], axis=0)
    return pd.DataFrame({name: moves.reindex(one.index).median() for name, one in groups.items()})


def on_heads(data: Path, run: adpu.Run, scratch: Path) -> pd.Series:
    """The nine OASIS-1 heads, which are at 1 mm."""
    scores = {}
    for name in ("none", "gamma 0.7", "gamma 1.5", "noise 0.06", "axial 3", "axial 5"):
        (folder := scratch / f"heads {name}").mkdir(parents=True, exist_ok=True)
        for path in (data / "oasis1-heads").iterdir():
            head = nib.as_closest_canonical(nib.load(path))
            grey = head.get_fdata(dtype=np.float32).clip(0).transpose(1, 2, 0)
            voxels = changed(grey / np.percentile(grey, 99), name).transpose(2, 0, 1)
            nib.Nifti1Image((1000 * voxels).astype("i2"), head.affine).to_filename(
                folder / path.stem
            )
        scores[name] = standard_scores(run, folder, data / TABLE)
    heads, own = scores.pop("none"), logit(run.participants.set_index("participant").score)
    print(f"Heads against their pictures: r={heads.corr(own):.2f}, {(heads - own).median():+.2f}")
    return pd.DataFrame(scores).sub(heads, axis=0).median()


def at_another_hospital(data: Path, run: adpu.Run, scratch: Path) -> None:
    if not (scratch / "ixi").exists():
        (scratch / "ixi").symlink_to((data / "ixi/heads").resolve())
    ages = pd.read_csv(data / "ixi/participants.csv", index_col="ID").Age
    theirs = standard_scores(run, scratch / "ixi", data / "ixi/participants.csv")[ages >= 60]
    home = run.participants.query("reference == 'healthy' and age >= 60")
    measures = pd.read_csv(scratch / "ixi-scores/measures.csv", index_col="participant")
    print(
        f"IXI from 60 (n={len(theirs)}) less OASIS-1's healthy: "
        f"{theirs.median() - logit(home.score).median():+.2f}; their median percentile of "
        f"medial_temporal is {measures.medial_temporal_percentile[theirs.index].median():.0f}"
    )


def across_contrasts(data: Path, run: adpu.Run, scratch: Path) -> pd.Series:
    """One patient, whose age is not published and is taken as 70 for all three."""
    (folder := scratch / "contrasts").mkdir(exist_ok=True)
    names = {"sub-1": "T1W", "sub-2": "T2W", "sub-3": "FLAIR"}
    for person, name in names.items():
        scan = (data / f"clinical-contrasts/{name}.nii.gz").read_bytes()
        (folder / f"{person}_{name}.nii.gz").write_bytes(scan)
    pd.DataFrame({"participant": list(names), "age": 70}).to_csv(scratch / "age.csv", index=False)
    scores = standard_scores(run, folder, scratch / "age.csv", "--series", "*").rename(names)
    return scores - scores["T1W"]


def between_rescans(data: Path, run: adpu.Run, scratch: Path) -> None:
    """The SD of one scan's score, from ten pictures and from the middle one alone."""
    for path in (data / "oasis1-coronal").glob("*_MR2/*.95.png"):
        for visit in (path.parent.name, path.parent.name.replace("MR2", "MR1")):
            (folder := scratch / "single" / visit).mkdir(parents=True, exist_ok=True)
            picture = next((data / "oasis1-coronal" / visit).glob("*.95.png"))
            (folder / picture.name).write_bytes(picture.read_bytes())
    standard_scores(run, scratch / "single", data / TABLE)
    for name, folder in (("ten pictures", run.path), ("one picture", scratch / "single-scores")):
        visits = pd.read_csv(folder / "visits.csv")
        variances = logit(visits.score).groupby(visits.participant).var().dropna()
        print(f"Rescan SD with {name}: {variances.mean() ** 0.5:.2f}, n={len(variances)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("data", "run", "scratch"):
        parser.add_argument(argument, type=Path)
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    for study in (at_another_hospital, across_contrasts, between_rescans, on_pictures, on_heads):
        if (table := study(options.data, adpu.load_run(options.run), options.scratch)) is not None:
            print(table.round(2).to_string())
