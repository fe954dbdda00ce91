"""Keep runs' scores in results.csv, and write docs/results.md from that file.

python benchmarks/results.py [RUN_OR_SWEEP...]
"""

import csv
import sys
from operator import itemgetter
from pathlib import Path

import jinja2

from retina_lightning.files import write_csv, write_text
from retina_lightning.reports.groups import find_runs, group
from retina_lightning.reports.statistics import jackknife

HERE = Path(__file__).parent
SHARED = ("accuracy", "sensitivity", "specificity", "auc", "f1")
METRICS = [
    *(f"{region}/{name}" for region in ("test", "test_whole_image") for name in SHARED),
    *(
        "test/cldice",
        "second_observer/f1",
        "test/kappa",
        "test/referable_auc",
        "test/macro_accuracy",
    ),
    *("majority/accuracy", "majority/macro_accuracy", "parameters", "train/steps", "train/seconds"),
]
KEY = ["model", "dataset", "split", "sweep"]
FACTS = [*KEY, "pixel_sample", "hardware", "runs", "people", "low", "high"]


def read(name: str) -> list[dict[str, str]]:
    with (HERE / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def record(references: list[str]) -> None:
    """A newer result replaces the same model's on the same split, in the same sweep if any."""
    key = itemgetter(*KEY)
    rows = {key(row): row for row in read("results.csv")}
    for each in group(find_runs(references)):
        for system in each.systems:
            tags = system.first.tags
            low, high = jackknife(system.counts, each.metric).interval
            row = tags | {
                "model": system.label.removesuffix(f" from {tags['dataset']}"),
                "sweep": next((name for name in references if f"sweep.{name}" in tags), ""),
                "hardware": tags.get("training_hardware", tags["hardware"]),
                "low": max(low, 0),
                "high": min(high, 1),
            }
            row |= {"runs": len(system.runs), "people": len(system.counts)}
            rows[key(row)] = row | {name: float(system.values(name).mean()) for name in METRICS}
    write_csv(HERE / "results.csv", sorted(rows.values(), key=key), FACTS + METRICS)


def budget(row: dict[str, str]) -> str:
    if not row["train/steps"]:
        return "see its card"
    sample = (
        f", {float(row['pixel_sample']):.0%} of pixels" if float(row["pixel_sample"]) < 1 else ""
    )
    return (
        f"{float(row['train/steps']):,.0f} steps, {float(row['train/seconds']) / 60:.1f} "
        f"min{sample}"
    )


def tables(metric: str) -> list[tuple[tuple[str, str], list[dict[str, str]]]]:
    """The results that have this metric, by dataset and split, best first."""
    grouped: dict[tuple[str, str], list[dict[str, str]]] = {}
    for row in sorted(read("results.csv"), key=lambda row: -float(row[metric] or 0)):
        if row[metric]:
            grouped.setdefault((row["dataset"], row["split"]), []).append(row)
    return sorted(grouped.items())


def render() -> str:
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters |= {
        "score": lambda text: f"{float(text):.3f}" if text else "",
        "budget": budget,
    }
    template = environment.from_string((HERE / "results.md.jinja").read_text(encoding="utf-8"))
    return template.render(
        results=read("results.csv"), published=read("published.csv"), shared=SHARED, tables=tables
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        record(sys.argv[1:])
    write_text(HERE.parent / "docs" / "results.md", render())
