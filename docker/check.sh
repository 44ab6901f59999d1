#!/bin/sh
# Checks an install with no network: measures a synthetic head, and trains on twelve.
# Any arguments go to `adpu train`. The image runs this as it is built.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export ADPU_CACHE_DIR="$scratch/cache" HF_HUB_OFFLINE=1

python -c 'from pathlib import Path; from adpu.synthetic.cohort import make_cohort
make_cohort(Path("cohort"), people=12, prevalence=0.6, diagnosed_share=0.6)'
adpu measure --mri-dir "$(find cohort/scans -name '*.nii.gz' | sort | head -n 1)" --out measured
adpu train --mri-dir cohort/scans --out run --folds 2 --epochs 2 "$@"
test -s measured/measures.csv
test -s run/report.html
echo "adpu measures and trains."
