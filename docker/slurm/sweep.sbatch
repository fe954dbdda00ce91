#!/usr/bin/env bash
# A sweep shared by an array: sbatch --array 0-7 docker/slurm/sweep.sbatch papers [overrides]
#SBATCH --job-name=retina-sweep
#SBATCH --gpus=1
#SBATCH --cpus-per-task=8
#SBATCH --time=24:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
set -euo pipefail

: "${MLFLOW_TRACKING_URI:?Workers on several nodes need an MLflow server: see docs/cluster.md}"
exec retina-lightning sweep --worker "$SLURM_ARRAY_TASK_ID" --workers "$SLURM_ARRAY_TASK_COUNT" --config "$@"
