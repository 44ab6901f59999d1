"""`adpu demo`: make a synthetic cohort with a hospital's records, and train on it as of a date."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from adpu.cohort.settings import Sources
from adpu.console import say
from adpu.runs.files import require_unused, unused_name
from adpu.runs.folder import DEMO_COHORT
from adpu.runs.locks import claimed
from adpu.runs.models import pretrained_weights
from adpu.settings import read_settings
from adpu.synthetic.cohort import make_cohort
from adpu.synthetic.records import AS_OF
from adpu.workflows.train import train

PREVALENCE = 0.4
OTHER_DISEASE_SHARE = 0.1


def demo(out: Path | None, people: int, config: Path | None, changes: Mapping[str, Any]) -> Path:
    """`out` becomes the run folder, with the cohort and its planted truth inside."""
    out = out or unused_name("adpu-demo")
    require_unused(out)
    settings = read_settings(config).changed(changes)
    pretrained_weights(settings.network)  # fail now, not after making the cohort
    say(f"Making a synthetic cohort of {people} people. It holds no real person.")
    cohort = out / DEMO_COHORT
    with claimed(out):
        make_cohort(
            cohort,
            people=people,
            prevalence=PREVALENCE,
            other_disease_share=OTHER_DISEASE_SHARE,
            seed=settings.seed,
            records=True,
        )
    say(
        f"The planted prevalence is {PREVALENCE}. Half of the diseased, at random, were diagnosed "
        f"by {AS_OF}.\nTraining sees the records up to that date, and is tested on those after it."
    )
    sources = Sources(cohort / "scans", tuple(sorted((cohort / "records").glob("*.csv"))))
    declared = {**changes, "diagnosed_at_random": True, "as_of": AS_OF}
    return train(sources, out, config, declared, synthetic=True)
