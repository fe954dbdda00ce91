"""Open the MLflow UI on the project's runs. It listens on this machine only."""

import os
import sys
from argparse import ArgumentParser, Namespace

EXAMPLE = "--port 5000"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=5000)


def run(options: Namespace) -> None:
    from retina_lightning.tracking.address import redact
    from retina_lightning.tracking.store import Store

    store = Store(create=False)
    if store.uri.startswith("http"):
        print(f"The runs are on a server. Open {redact(store.uri)}")
        return
    page = f"#/experiments/{store.experiment}/runs?workflowType=machine_learning"
    print(f"Open http://127.0.0.1:{options.port}/{page}\nCtrl-C stops the server.", flush=True)
    # In the environment, a password stays out of the process list.
    settings = {
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    command = [
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        str(options.port),
        "--workers",
        "1",
    ]
    os.execve(sys.executable, [sys.executable, *command], os.environ | settings)
