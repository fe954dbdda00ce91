#!/usr/bin/env bash
# One worker of a study. study.sh submits an array of them.
#SBATCH --job-name=retina-study
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
set -euo pipefail

if [[ -n ${RETINA_SERVER_FILE:-} ]]; then
  for _ in {1..120}; do
    [[ -s $RETINA_SERVER_FILE ]] && curl --silent --fail --output /dev/null --noproxy '*' "$(<"$RETINA_SERVER_FILE")/health" && break
    sleep 2
  done
  MLFLOW_TRACKING_URI="$(<"$RETINA_SERVER_FILE")"
  export MLFLOW_TRACKING_URI
fi
exec retina-lightning tune --config "$@"
