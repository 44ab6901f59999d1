"""A GPU's first day: does it give the CPU's results, and how fast? Offline, in under ten minutes.

It runs `adpu doctor --gpu`, and then the default job on synthetic heads, on the CPU and on the GPU.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
import tomli_w

import adpu
from adpu.anatomy.measures import VOLUMES
from adpu.cli import main
from adpu.settings import read_settings
from adpu.synthetic.cohort import make_cohort
from adpu.validation.devices import LARGEST_MEASURE_ERROR

LEAST_CORRELATION = 0.95  # training in bf16 takes another path to much the same scores


def command(*words: object) -> None:
    if main(list(map(str, words))):
        sys.exit(f"FAILED: adpu {words[0]}.")


def check(scratch: Path, people: int, device: str, config: Path | None, options: list[str]) -> None:
    command("doctor", "--out", scratch, "--device", device, *["--gpu"] * (device != "cpu"))
    make_cohort(scratch / "cohort", people=people, prevalence=0.6, diagnosed_share=0.6)
    # A GPU segments in fp32, so the CPU must too. Only what was chosen is written, for the plan.
    chosen = read_settings(config).changed({"preprocess": {"bf16": False}})
    (config := scratch / "fp32.toml").write_text(
        tomli_w.dumps(chosen.model_dump(exclude_unset=True, exclude_none=True))
    )
    runs, seconds = [], {}
    for name, place in (("CPU", "cpu"), ("GPU", device)):
        job = ["--mri-dir", scratch / "cohort/scans", "--out", scratch / name, "--device", place]
        command("speed", *job, "--config", config, "--holdouts", 0, *options)
        runs.append(adpu.load_run(scratch / name / "run"))
        seconds[name] = pd.read_csv(scratch / name / "speed.csv", index_col="stage").seconds
    cpu, gpu = (run.measures.set_index("participant")[list(VOLUMES)] for run in runs)
    # The tables are rounded to four decimals, and a scan that only one could measure counts fully.
    worst = (((gpu - cpu).abs() - 1e-4).clip(0) / cpu).mask(gpu.isna() ^ cpu.isna(), 1).max().max()
    scores = [run.participants.set_index("participant").score for run in runs]
    correlation, hourly = scores[0].corr(scores[1]), 3600 * people / seconds["GPU"]["Preprocessing"]
    print(pd.DataFrame(seconds).round(1).to_string(), f"\nHeads an hour on {device}: {hourly:,.0f}")
    print(f"Volumes differ by at most {worst:.3%}. Scores correlate at {correlation:.4f}.")
    if not (
        len(cpu) == len(gpu) and worst <= LARGEST_MEASURE_ERROR and correlation >= LEAST_CORRELATION
    ):
        sys.exit(
            "FAILED: the results are not the CPU's. Use --device cpu, and send us these lines."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to adpu speed.")
    parser.add_argument("scratch", type=Path, help="a new folder")
    parser.add_argument("--people", type=int, default=60)
    parser.add_argument("--device", default="cuda", help="cpu rehearses it without a GPU")
    parser.add_argument("--config", type=Path, help="a TOML file of settings")
    given, others = parser.parse_known_args()
    check(given.scratch, given.people, given.device, given.config, others)
