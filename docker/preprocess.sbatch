#!/bin/bash
# With adpu's environment active:  sbatch docker/preprocess.sbatch --mri-dir DIR --labels TABLE
# Every node must see DIR, and the same ADPU_CACHE_DIR as training will.
#SBATCH --job-name=adpu-preprocess
#SBATCH --array=1-20
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=4:00:00
#SBATCH --requeue
set -euo pipefail
umask 077

adpu preprocess --part "$SLURM_ARRAY_TASK_ID" --parts "$SLURM_ARRAY_TASK_MAX" "$@"
