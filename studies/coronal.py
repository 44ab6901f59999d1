"""The OASIS-1 figures in docs/validation/results.md.

    python studies/coronal.py DATA SCRATCH [OPTION...]

DATA holds the files that data_cards/oasis-1.md lists. Three seeds are trained in SCRATCH, unless
they are there already, with any further options of `adpu train`. Set SEEDS for another number.
"""

import os
import sys
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

import adpu
from adpu.cli import main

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


def study(data: Path, scratch: Path, options: list[str]) -> pd.DataFrame:
    results = {}
    for seed in range(int(os.environ.get("SEEDS", 3))):
        run = scratch / f"seed-{seed}"
        if not (run / "summary.json").exists():
            cohort = ["--mri-dir", str(data / "oasis1-coronal"), "--labels", str(data / TABLE)]
            chosen = ["--seed", str(seed), "--out", str(run), *options]
            assert main(["train", *cohort, *chosen]) == 0
        results[f"seed {seed}"] = figures(run, published(data))
    table = pd.DataFrame(results)
    return table.assign(mean=table.mean(axis=1))


if __name__ == "__main__":
    print(study(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]).round(3).to_string())
