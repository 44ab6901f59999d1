"""How many chart reviews does an audit need? A run's stages stand in for the reviewer.

python studies/audit.py RUN
"""

import sys

import numpy as np

import adpu
from adpu.evaluate.audit import audit_estimates
from adpu.evaluate.audit_design import draw_round, stratify

DRAWS = 400

if __name__ == "__main__":
    people = adpu.load_run(sys.argv[1]).participants
    strata = stratify(people)
    answers = dict(zip(people.participant, people.reference, strict=True))
    diseased, waiting = people.reference == "diseased", ~people.diagnosed
    truths = {
        "prevalence": diseased.mean(),
        "sensitivity": people.flagged[waiting & diseased].mean(),
        "positive_predictive_value": diseased[waiting & people.flagged].mean(),
    }
    print("| Charts |", " | ".join(f"{name} {truth:.2f}" for name, truth in truths.items()), "|")
    for size in (20, 40, 60, 90, 120):
        found = [
            audit_estimates(draw_round(strata, size, seed), answers, people).estimates
            for seed in range(DRAWS)
        ]
        cells = []
        for name, truth in truths.items():
            low, high = np.array([[one[name].low, one[name].high] for one in found]).T
            covered = np.mean((low <= truth + 1e-9) & (truth - 1e-9 <= high))
            cells.append(f"±{np.mean(high - low) / 2:.2f}, covers {covered:.0%}")
        print(f"| {size} |", " | ".join(cells), "|")
