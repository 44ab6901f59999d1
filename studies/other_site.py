"""How a model fares on scans unlike its own, for docs/validation/results.md.

    python studies/other_site.py DATA SCRATCH

Half of OASIS-1 trains a model. The other half is scored as it is and changed, frozen and
re-centred. The changes are synthetic.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from coronal import TABLE, published
from PIL import Image
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import adpu

NOISE = np.random.default_rng(0)
CHANGES = {
    "nothing": lambda grey: grey,
    "contrast": lambda grey: grey**1.6,
    "noise": lambda grey: grey + (grey > 0) * NOISE.normal(0, 0.08, grey.shape),
    "resolution": lambda grey: ndimage.zoom(ndimage.gaussian_filter(grey, 0.8), 0.5, order=1),
}


def copy(data: Path, people: pd.DataFrame, folder: Path, change: str) -> pd.DataFrame:
    """Their first visits' pictures. Returns their labels."""
    for visit in people.ID:
        (folder / visit).mkdir(parents=True, exist_ok=True)
        for path in sorted((data / "oasis1-coronal" / visit).glob("*.png")):
            grey = CHANGES[change](np.asarray(Image.open(path).convert("L")) / 255).clip(0, 1)
            Image.fromarray((255 * grey).round().astype(np.uint8)).save(folder / visit / path.name)
    table = pd.read_csv(data / TABLE)
    return table[table.ID.isin(people.ID)]


def study(data: Path, scratch: Path) -> pd.DataFrame:
    truth = published(data).query("Age >= 50").sort_values(["CDR", "Age"], kind="stable")
    labels = copy(data, truth[0::2], scratch / "home", "nothing")
    settings = {"view": "coronal", "config": {"train_rival": False}, "resume": True}
    run = adpu.train(scratch / "home", labels=labels, out=scratch / "run", **settings)
    results = {}
    for change in CHANGES:
        labels, out = copy(data, truth[1::2], scratch / change, change), scratch / f"{change}-run"
        if not out.exists():
            run.evaluate(scratch / change, out, labels=labels, recentre=True)
        people = adpu.load_run(out).participants.set_index("participant").join(truth)
        rated = people[people.CDR.notna() & (people.age >= 60)]
        for way, prefix in (("frozen", "frozen_"), ("re-centred", "")):
            results[change, way] = {
                "n": len(rated),
                "AUC": roc_auc_score(rated.CDR > 0, rated[f"{prefix}score"]),
                "flagged: healthy": rated[f"{prefix}flagged"][rated.CDR == 0].mean(),
                "flagged: CDR > 0": rated[f"{prefix}flagged"][rated.CDR > 0].mean(),
            }
        results[change, "re-centred"]["unusual"] = people.unusual.mean()
    return pd.DataFrame(results).T


if __name__ == "__main__":
    print(study(Path(sys.argv[1]), Path(sys.argv[2])).round(2).to_string())
