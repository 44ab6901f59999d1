"""`adpu demo`: make a synthetic cohort and train on it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from adpu.cohort.settings import Sources
from adpu.console import say
from adpu.runs.files import require_unused, unused_name
from adpu.runs.folder import DEMO_COHORT
from adpu.runs.models import pretrained_weights
from adpu.settings import read_settings
from adpu.synthetic.cohort import make_cohort
from adpu.workflows.train import train

PREVALENCE = 0.4
EFFECT = 2.5  # atrophy strong enough for the prevalence to be identified, but only just


def demo(out: Path | None, people: int, config: Path | None, changes: Mapping[str, Any]) -> Path:
    """`out` becomes the run folder, with the cohort and its planted truth inside."""
    out = out or unused_name("adpu-demo")
    require_unused(out)
    settings = read_settings(config).changed(changes)
    pretrained_weights(settings.network)  # fail now, not after making the cohort
    say(f"Making a synthetic cohort of {people} people. It holds no real person.")
    cohort = out / DEMO_COHORT
    make_cohort(cohort, people=people, prevalence=PREVALENCE, effect=EFFECT, seed=settings.seed)
    say(f"The planted prevalence is {PREVALENCE}; half of the diseased are diagnosed, at random.")
    declared = {**changes, "diagnosed_at_random": True}
    return train(Sources(cohort / "scans"), out, config, declared, synthetic=True)
