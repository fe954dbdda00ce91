"""Sort runs into systems, and systems into the groups that may be ranked together."""

import csv
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retina_lightning.errors import InputError, UserError
from retina_lightning.evaluation.counts import binary_metrics
from retina_lightning.evaluation.grades import confusion_matrix, kappa
from retina_lightning.reports.statistics import Metric
from retina_lightning.tracking.store import Run, Store

_PROTOCOL = ("task", "dataset", "split", "side", "field_of_view", "pixel_sample")


def find_runs(references: Sequence[str]) -> list[Run]:
    """A sweep's runs, a run by id, or all the runs of a name, each from the earliest.

    Of repeats, the latest is kept.
    """
    store = Store(create=False)
    everything = store.search()
    chosen: dict[tuple[str, ...], Run] = {}
    for reference in references:
        matching = [
            run
            for run in everything
            if reference in (run.id, run.name) or f"sweep.{reference}" in run.tags
        ]
        scored = [
            run
            for run in matching or store.named(reference)
            if run.finished and "test_set" in run.tags
        ]
        if not scored:
            found = store.find(reference, kinds=("fit", "test"))
            raise UserError(
                f"The run {found.name!r} has no test scores. Score it with: retina-lightning test "
                f"--model {found.id}"
            )
        latest = {
            tuple(run.tags[name] for name in ("recipe", "test_set", *_PROTOCOL)): run
            for run in reversed(scored)
        }
        for key, run in latest.items():
            chosen.setdefault(key, run.readable())
    return list(chosen.values())


def read_rows(run: Run, name: str) -> list[dict[str, str]]:
    if not (path := run.artifact(name)).exists():
        raise InputError(f"The run {run.name!r} has lost {path}.")
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@dataclass
class System:
    """Runs that differ only in seed and fold."""

    label: str
    runs: list[Run]

    @cached_property
    def by_test_set(self) -> dict[str, list[Run]]:
        sets = defaultdict(list)
        for run in sorted(
            self.runs, key=lambda run: (run.tags["test_set"], run.tags.get("seed", ""))
        ):
            sets[run.tags["test_set"]].append(run)
        return dict(sets)

    @property
    def first(self) -> Run:
        return next(iter(self.by_test_set.values()))[0]

    def values(self, metric: str) -> np.ndarray:
        return np.array([run.metrics.get(metric, math.nan) for run in self.runs])

    @cached_property
    def counts(self) -> np.ndarray:
        """For each person, in order, their confusion counts averaged over the seeds."""
        people: dict[str, np.ndarray] = {}
        for runs in self.by_test_set.values():
            for run in runs:
                for row in read_rows(run, "test/per_image.csv"):
                    people[row["person"]] = people.get(row["person"], 0) + _counts(row) / len(runs)
        return np.array([people[person] for person in sorted(people)])

    def seed_variance(self, metric: str) -> tuple[float, int]:
        """The variance that seeds give the mean, and its degrees of freedom: none with one seed."""
        sets = [
            [run.metrics.get(metric, math.nan) for run in runs]
            for runs in self.by_test_set.values()
        ]
        variance = sum(
            float(np.var(values, ddof=1)) / len(values) for values in sets if len(values) > 1
        )
        return variance / len(sets) ** 2, sum(len(values) - 1 for values in sets)


def _counts(row: dict[str, str]) -> np.ndarray:
    if "tp" in row:
        return np.array([row[key] for key in ("tp", "fp", "fn", "tn")], float)
    return confusion_matrix(np.array([int(row["level"])]), np.array([int(row["grade"])]))


@dataclass
class Group:
    """Systems scored on the same photographs and labels, under the same protocol."""

    protocol: dict[str, str]
    systems: list[System]

    @property
    def graded(self) -> bool:
        return self.protocol["task"] == "grades"

    @property
    def main(self) -> str:
        return "kappa" if self.graded else "f1"

    @property
    def metric(self) -> Metric:
        return kappa if self.graded else lambda counts: binary_metrics(*counts)["f1"]


def group(runs: Sequence[Run]) -> list[Group]:
    alike = defaultdict(list)
    for run in runs:
        # Without folds, another test set is another protocol, whatever the dataset is called.
        test_set = "" if "fold" in run.tags else run.tags["test_set"]
        alike[tuple(run.tags[key] for key in _PROTOCOL), test_set, run.tags["system"]].append(run)
    groups: dict[object, Group] = {}
    for (protocol, _, _), members in alike.items():
        system = System(members[0].tags.get("label", members[0].name), members)
        key = protocol, tuple(system.by_test_set)
        groups.setdefault(
            key, Group(dict(zip(_PROTOCOL, protocol, strict=True)), [])
        ).systems.append(system)
    for each in groups.values():
        labels = [system.label for system in each.systems]
        for system in each.systems:
            if labels.count(system.label) > 1:
                system.label += f" ({system.first.id[:8]})"
    return list(groups.values())
