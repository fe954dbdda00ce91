#!/usr/bin/env bash
# One fit on several nodes: sbatch docker/slurm/fit.sbatch eamr_chase [overrides]
#SBATCH --job-name=retina-fit
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=12:00:00
#SBATCH --signal=TERM@120
#SBATCH --requeue
set -euo pipefail

name="$(basename "$1" .yaml)_$SLURM_JOB_ID"
resume=()
if ((${SLURM_RESTART_COUNT:-0} > 0)); then
  resume=(--resume "$name")
fi
srun retina-lightning fit --config "$1" --name "$name" "${resume[@]}" \
  --trainer.num_nodes "$SLURM_JOB_NUM_NODES" --trainer.devices "$SLURM_NTASKS_PER_NODE" "${@:2}"
