"""How many chart reviews does an audit need? The stages stand in for the reviewer.

python studies/audit.py [RUN]

Without a run, it uses synthetic scores of 5,000 people, with 500 undiagnosed flagged.
"""

import sys

import numpy as np

import adpu
from adpu.evaluate.audit import audit_estimates
from adpu.evaluate.audit_design import draw_round, stratify
from adpu.score.people import waiting
from adpu.validation.coverage.cohorts import Regime, flagged_cohort

DRAWS = 200


def show(people, sizes):
    strata, answers = stratify(people), dict(zip(people.participant, people.reference, strict=True))
    diseased, listed = people.reference == "diseased", waiting(people)
    truths = {
        "prevalence": diseased.mean(),
        "sensitivity": people.flagged[listed & diseased].mean(),
        "positive_predictive_value": diseased[listed & people.flagged].mean(),
    }
    print("| Charts |", " | ".join(f"{name} {truth:.3f}" for name, truth in truths.items()), "|")
    for size in [size for size in sizes if size <= strata.undiagnosed]:
        found = [
            audit_estimates(draw_round(strata, size, seed), answers, people).estimates
            for seed in range(DRAWS)
        ]
        cells = []
        for name, truth in truths.items():
            given = [[one[name].low, one[name].high] for one in found if name in one]
            low, high = np.reshape(given, (-1, 2)).T
            covered = np.mean((low <= truth + 1e-9) & (truth - 1e-9 <= high))
            cells.append(f"±{np.mean(high - low) / 2:.3f}, {covered:.0%}")
        print(f"| {size} |", " | ".join(cells), "|")


if __name__ == "__main__":
    if sys.argv[1:]:
        show(adpu.load_run(sys.argv[1]).participants, (20, 40, 60, 90, 120))
    else:
        for prevalence in (0.02, 0.3):
            regime = Regime(5000, prevalence, "severe first", "none", 1.5, 0, flag_top=500)
            show(flagged_cohort(regime, np.random.default_rng(0))[0], (60, 200, 600))
