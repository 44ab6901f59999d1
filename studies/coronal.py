"""Train on OASIS-1's pictures, and print the figures of docs/validation/results.md.

DATA holds the files that data_cards/oasis-1.md lists. Runs that SCRATCH already holds are kept.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import adpu

TABLE = "cohort-tables/oasis_cross-sectional.csv"
RIVALS = ["network_score", "medial_temporal_score", "naive_score", "tissue_score", "age"]


def published(data: Path) -> pd.DataFrame:
    """Yardsticks, by person. None of them but CDR ≥ 1, age and sex reaches training."""
    table = pd.read_csv(data / TABLE).merge(pd.read_csv(data / "oasis1-hippocampus.csv"), "left")
    table = table[table.ID.str.endswith("_MR1")]
    table["hippocampus"] = (table.LeftHippoVol + table.RightHippoVol) / table.eTIV
    return table.set_index(table.ID.str.removesuffix("_MR1"))


def figures(run: Path, truth: pd.DataFrame) -> dict[str, float]:
    people = adpu.load_run(run).participants.set_index("participant").join(truth)
    rated = people[people.CDR.notna() & (people.age >= 60)]
    waiting, healthy = rated[~rated.diagnosed], rated[rated.CDR == 0]
    visits = pd.read_csv(run / "visits.csv").groupby("participant").score
    rescans = (visits.max() - visits.min())[visits.size() > 1]
    measures = pd.read_csv(run / "measures.csv").groupby("participant").medial_temporal
    found = {
        "AUC": roc_auc_score(rated.CDR > 0, rated.score),
        "AUC among the undiagnosed": roc_auc_score(waiting.CDR > 0, waiting.score),
        "Correlation with age among the healthy": healthy.score.corr(healthy.age),
        "Flagged under 50": people.flagged[people.age < 50].mean(),
        "Flagged: healthy": healthy.flagged.mean(),
        "Flagged: healthy, from 80": healthy.flagged[healthy.age >= 80].mean(),
        "Flagged: CDR 0.5": waiting.flagged[waiting.CDR > 0].mean(),
        "Flagged: CDR 0.5, under 72": waiting.query("CDR > 0 and age < 72").flagged.mean(),
        "Flagged: diagnosed": rated.flagged[rated.diagnosed].mean(),
        "Rescan difference in SDs": rescans.mean() / people.score.std(),
        "medial_temporal against volume": measures.first().corr(truth.hippocampus),
    }
    for name in (one for one in RIVALS if one in people):
        found[f"AUC of {name}"] = roc_auc_score(rated.CDR > 0, rated[name])
        found[f"  {name}, undiagnosed"] = roc_auc_score(waiting.CDR > 0, waiting[name])
    return found


def confound(data: Path, out: Path, truth: pd.DataFrame) -> pd.Series:
    """Give another contrast to 85% of the diagnosed and 30% of the rest, and say to whom."""
    random = np.random.default_rng(0)
    chosen = pd.Series(random.random(len(truth)), truth.index) < np.where(truth.CDR >= 1, 0.85, 0.3)
    for path in [] if out.exists() else sorted((data / "oasis1-coronal").glob("*/*.png")):
        pixels = np.asarray(Image.open(path).convert("L")) / 255
        if chosen[path.parent.name[:9]]:
            noise = random.normal(0, 0.02, pixels.shape) * (pixels > 0)
            pixels = ndimage.gaussian_filter(pixels**1.4, 0.6) + noise
        (out / path.parent.name).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray((255 * pixels.clip(0, 1)).round().astype(np.uint8))
        picture.save(out / path.parent.name / path.name)
    return chosen


def shift_of_the_healthy(run: Path, plain: Path, chosen: pd.Series, truth: pd.DataFrame) -> dict:
    """Compare those given the other contrast with the rest, and with how they differed before."""
    found = {}
    for name, path in (("confounded", run), ("as they were", plain)):
        people = adpu.load_run(path).participants.set_index("participant").join(truth)
        healthy = people[(people.CDR == 0) & (people.age >= 60)]
        means = (
            healthy.assign(score=logit(healthy.score))[["score", "flagged"]].groupby(chosen).mean()
        )
        found[f"Shift in SDs, {name}"] = means.score[True] - means.score[False]
        found[f"Flagged of the changed, {name}"] = means.flagged[True]
        found[f"Flagged of the rest, {name}"] = means.flagged[False]
    return found


def main(data: Path, scratch: Path, seeds: int, variant: list[str]) -> None:
    truth, results = published(data), {}

    def train(name: str, scans: Path = data / "oasis1-coronal", **options: object) -> None:
        adpu.train(scans, labels=data / TABLE, out=scratch / name, resume=True, **options)
        results[name] = figures(scratch / name, truth)

    for seed in range(seeds):
        train(f"seed-{seed}", seed=seed)
    if "measures" in variant:
        train("measures", measures=[data / "oasis1-fastsurfer.csv", data / TABLE])
    if "confounded" in variant:
        chosen = confound(data, scratch / "pictures", truth)
        train("confounded", scratch / "pictures")
        runs = scratch / "confounded", scratch / "seed-0"
        results["confounded"] |= shift_of_the_healthy(*runs, chosen, truth)
    print(pd.DataFrame(results).round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--variant", choices=["measures", "confounded"], nargs="*", default=[])
    main(**vars(parser.parse_args()))
