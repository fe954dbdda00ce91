#!/usr/bin/env bash
# The one MLflow server of a cluster without a database. study.sh starts and stops it.
# It alone opens the SQLite file, so the shared file system's locks do not matter.
#SBATCH --job-name=retina-mlflow
#SBATCH --cpus-per-task=1
#SBATCH --time=48:00:00
set -euo pipefail

host="${RETINA_SERVER_HOST:-$(hostname)}"
port="${RETINA_SERVER_PORT:-$((20000 + SLURM_JOB_ID % 10000))}"
mkdir -p mlruns
echo "http://$host:$port" >"mlruns/server-$SLURM_JOB_ID"
export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
exec mlflow server --host "$host" --port "$port" --allowed-hosts "$host:$port" --workers 1 \
  --backend-store-uri "sqlite:///$PWD/mlruns/server.db" --artifacts-destination "$PWD/mlruns/served"
