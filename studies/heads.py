"""Do whole heads agree with the same people's pictures? For docs/validation/results.md.

    python studies/heads.py DATA RUN SCRATCH

RUN is one that studies/coronal.py trained. It scores both, with the same models.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
from coronal import TABLE

import adpu


def study(data: Path, run: adpu.Run, scratch: Path) -> pd.DataFrame:
    for head in (data / "oasis1-heads").glob("*.nii.gz"):
        visit = f"{head.name[:9]}_MR1"
        pictures = scratch / "pictures" / visit
        shutil.copytree(data / "oasis1-coronal" / visit, pictures, dirs_exist_ok=True)
    found = []
    for name, scans in (("heads", data / "oasis1-heads"), ("pictures", scratch / "pictures")):
        people = run.predict(scans, scratch / f"{name}-run", labels=data / TABLE)
        measures = pd.read_csv(scratch / f"{name}-run" / "measures.csv")
        found.append(measures.merge(people, on="participant").set_index("participant"))
    heads, pictures = found
    cohort = pd.read_csv(run.path / "measures.csv").merge(run.participants, on="participant")
    names = ["score", "medial_temporal", "ventricles", "brain"]
    difference = (heads[names] - pictures[names]) / cohort[names].std()
    print(f"{heads.unusual.sum()} of {len(heads)} heads are unusual.")
    return pd.DataFrame(
        {
            "r": heads[names].corrwith(pictures[names]),
            "bias in SDs": difference.mean(),
            "mean difference in SDs": difference.abs().mean(),
        }
    )


if __name__ == "__main__":
    print(study(Path(sys.argv[1]), adpu.load_run(sys.argv[2]), Path(sys.argv[3])).round(2))
