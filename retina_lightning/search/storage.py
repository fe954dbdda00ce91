"""Open a study that many workers share, and share out its budget."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import optuna
from filelock import FileLock
from optuna.exceptions import UpdateFinishedTrialError
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import event

from retina_lightning.errors import InputError, UserError
from retina_lightning.search.plan import StudyPlan
from retina_lightning.tracking.address import redact, store_folder

FORMAT = 1
_MISSED_BEATS = 5
_MOST_ATTEMPTS = 3


def storage_address(given: str | None) -> str:
    return (
        given
        or os.environ.get("RETINA_STUDY_STORAGE")
        or f"sqlite:///{store_folder() / 'optuna.db'}"
    )


def open_study(name: str, address: str, plan: StudyPlan, definition: str) -> optuna.Study:
    """Create or join the study. `definition` must be the one that it was created with."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with FileLock(store_folder() / ".study.lock"):
        # Workers on other machines are beyond the lock, and may be building the tables just now.
        for pause in (0.5, 2, None):
            try:
                study = optuna.create_study(
                    storage=open_storage(address),
                    study_name=name,
                    direction="maximize",
                    pruner=plan.make_pruner(),
                    load_if_exists=True,
                )
                break
            except Exception as error:  # Each database driver has errors of its own.
                if pause is None:
                    reason = redact(str(error).splitlines()[0][:300])
                    raise InputError(
                        f"The study storage {redact(address)} cannot be opened: {reason}"
                    ) from None
                time.sleep(pause)
    stored = study.user_attrs
    if (version := stored.get("format", FORMAT)) > FORMAT:
        raise InputError(
            f"The study {name!r} has study format {version}, and this version reads up to "
            f"{FORMAT}. Upgrade retina_lightning."
        )
    if stored.get("definition", definition) != definition:
        raise UserError(
            f"The study {name!r} began with another experiment, space or metric. Give this one a "
            "new --name."
        )
    study.set_user_attr("format", FORMAT)
    study.set_user_attr("definition", definition)
    return study


def open_storage(address: str) -> optuna.storages.BaseStorage:
    if "://" not in address:
        Path(address).parent.mkdir(parents=True, exist_ok=True)
        return optuna.storages.JournalStorage(JournalFileBackend(address))
    if not address.startswith("sqlite"):
        return optuna.storages.RDBStorage(address)
    storage = optuna.storages.RDBStorage(address, engine_kwargs={"connect_args": {"timeout": 60}})
    # SQLite ignores the row locks with which Optuna gives a trial to one worker alone.
    event.listen(storage.engine, "begin", lambda link: link.exec_driver_sql("BEGIN IMMEDIATE"))
    return storage


def is_retry(trial: FrozenTrial) -> bool:
    return "fixed_params" in trial.system_attrs


def _takes_a_place(trial: FrozenTrial) -> bool:
    """A lost trial keeps its place for its retry, so that no other worker can take it meanwhile."""
    empty = trial.state == TrialState.FAIL and not trial.params and "error" not in trial.user_attrs
    return not (is_retry(trial) or empty)


def _has_time(trials: list[FrozenTrial], plan: StudyPlan) -> bool:
    """Time that was lost with a worker is not counted."""
    seconds = sum(
        trial.duration.total_seconds()
        for trial in trials
        if trial.duration and (trial.state != TrialState.FAIL or "error" in trial.user_attrs)
    )
    return plan.hours is None or seconds < 3600 * plan.hours


def has_work(trials: list[FrozenTrial], plan: StudyPlan) -> bool:
    """Whether a retry is waiting, or there is a place for a new trial."""
    waiting = any(trial.state == TrialState.WAITING for trial in trials)
    return (waiting or has_place(trials, plan)) and _has_time(trials, plan)


def has_place(trials: list[FrozenTrial], plan: StudyPlan) -> bool:
    return sum(map(_takes_a_place, trials)) < plan.trials


@contextmanager
def heartbeat(trial: optuna.Trial, seconds: float) -> Iterator[None]:
    """Optuna's own heartbeat needs a database. This one works on journal files too."""
    stop = threading.Event()

    def beat() -> None:
        while not stop.wait(seconds):
            with suppress(UpdateFinishedTrialError):
                trial.set_user_attr("heartbeat", time.time())

    trial.set_user_attr("heartbeat", time.time())
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def reap(study: optuna.Study, seconds: float) -> list[FrozenTrial]:
    """Fail the trials of dead workers, and queue them again. Only one worker gets each."""
    dead = []
    for trial in study.get_trials(deepcopy=False, states=(TrialState.RUNNING,)):
        started = trial.datetime_start.timestamp() if trial.datetime_start else time.time()
        if time.time() - trial.user_attrs.get("heartbeat", started) > _MISSED_BEATS * seconds:
            with suppress(UpdateFinishedTrialError, ValueError):
                attempt = trial.user_attrs.get("attempt", 1)
                if attempt >= _MOST_ATTEMPTS:
                    # Perhaps the trial is what kills its worker.
                    optuna.Trial(study, trial._trial_id).set_user_attr(
                        "error", "Its worker died every time."
                    )
                study.tell(trial.number, state=TrialState.FAIL)
                params = trial.system_attrs.get("fixed_params", trial.params)
                if params and attempt < _MOST_ATTEMPTS:
                    study.enqueue_trial(params, user_attrs={"attempt": attempt + 1})
                dead.append(trial)
    return dead
