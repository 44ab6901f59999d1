"""How often does the demo's model flag synthetic people who have another disease?

python studies/other_disease.py DEMO_RUN SCRATCH
"""

import sys
from pathlib import Path

import pandas as pd

import adpu
from adpu.evaluate.intervals import wilson
from adpu.synthetic.cohort import make_cohort
from adpu.workflows.demo import EFFECT

if __name__ == "__main__":
    run, scratch = adpu.load_run(sys.argv[1]), Path(sys.argv[2])
    make_cohort(
        scratch / "cohort",
        people=90,
        prevalence=0,
        other_disease_share=2 / 3,
        effect=EFFECT,
        seed=7,
    )
    scans = scratch / "cohort" / "scans"
    people = run.predict(scans, scratch / "scores", labels=scans / "labels.csv").fillna(
        {"flagged": False}
    )
    truth = pd.read_csv(scratch / "cohort" / "truth.csv", index_col="participant_id")
    for disease, group in people.groupby(people.participant.map(truth.other_disease)):
        one = wilson(group.flagged.sum(), len(group))
        print(f"| {disease} | {len(group)} | {one.value:.0%} ({one.low:.0%} to {one.high:.0%}) |")
