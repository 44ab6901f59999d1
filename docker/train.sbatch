#!/bin/bash
# With adpu's environment active:  sbatch docker/train.sbatch --mri-dir DIR --out RUN
# Every node must see DIR and RUN. A job that is requeued or submitted again resumes.
#SBATCH --job-name=adpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=2:00:00
#SBATCH --requeue
set -euo pipefail
umask 077

# Gloo listens where a node's name resolves. If that is loopback, no other node can reach it, so
# take the interface of the node's first route.
on_node='
if [[ -z ${GLOO_SOCKET_IFNAME:-} && $(getent hosts "$(hostname)") =~ ^(127\.|::1) &&
    $(ip route) =~ dev\ ([^[:space:]]+) ]]; then
    export GLOO_SOCKET_IFNAME=${BASH_REMATCH[1]}
fi
exec torchrun "$@"'

# The port follows the job, so that two jobs can share a node.
srun --cpus-per-task "$SLURM_CPUS_PER_TASK" bash -c "$on_node" torchrun \
    --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "${SLURM_GPUS_ON_NODE:-1}" \
    --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" \
    --rdzv-endpoint "$(hostname):$((20000 + SLURM_JOB_ID % 10000))" \
    -m adpu train --resume "$@"
