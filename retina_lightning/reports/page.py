"""One HTML file, with its pictures inside, that works offline."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from retina_lightning.evaluation.figures import add_legend, curves_figure
from retina_lightning.reports.groups import Group, System, read_rows
from retina_lightning.reports.tables import Table

_MOST_DRAWN = 10


def render(sections: Sequence[tuple[Group, Table]]) -> str:
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True).render(
        sections=[_section(*pair) for pair in sections]
    )


def _section(group: Group, table: Table) -> dict[str, Any]:
    by_label = {system.label: system for system in group.systems}
    drawn = [by_label[record["system"]] for record in table.records if "runs" in record][
        :_MOST_DRAWN
    ]
    curves = {
        system.label: [
            {key: float(value or "nan") for key, value in row.items()}
            for row in read_rows(system.first, "test/curve.csv")
        ]
        for system in drawn
    }
    return {
        "table": table,
        "graded": group.graded,
        "labels": [system.label for system in drawn],
        "curves": _embed_figure(curves_figure(curves)),
        "progress": _embed_figure(_progress_figure(drawn, group.main)),
        "pictures": _confusions(drawn) if group.graded else _errors(drawn),
    }


def _progress_figure(systems: Sequence[System], metric: str) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.subplots()
    marks = {}
    for index, system in enumerate(systems):
        run = system.first
        seconds, scores = (
            {point.step: point.value for point in run.store.client.get_metric_history(run.id, key)}
            for key in ("val/seconds", f"val/{metric}")
        )
        steps = sorted(seconds.keys() & scores.keys())
        axes.plot(
            [seconds[step] / 60 for step in steps],
            [scores[step] for step in steps],
            ".-",
            color=f"C{index}",
            alpha=0.5,
        )
        minutes, tested = system.values("train/seconds") / 60, system.values(f"test/{metric}")
        marks[system.label] = axes.plot(minutes, tested, "D", color=f"C{index}")[0]
    axes.set(
        xlabel="minutes of training", ylabel=metric, title="Validation (lines) and test (diamonds)"
    )
    axes.grid(alpha=0.3)
    add_legend(axes, marks)
    return figure


def _errors(systems: Sequence[System]) -> list[tuple[str, list[str]]]:
    """Every system's errors on the photographs that went best, middling and worst on average."""
    tables = [read_rows(system.first, "test/per_image.csv") for system in systems]
    rows = [{row["image"]: row for row in table if row["errors"]} for table in tables]
    names = [name for name in rows[0] if all(name in each for each in rows)]
    names.sort(key=lambda name: -np.mean([float(each[name]["f1"] or 0) for each in rows]))
    places = {"Best": 0, "Median": len(names) // 2, "Worst": -1} if names else {}
    return [
        (
            f"{rank}: {names[place]}",
            [
                _embed(system.first.artifact(f"test/{each[names[place]]['errors']}"))
                for system, each in zip(systems, rows, strict=True)
            ],
        )
        for rank, place in places.items()
    ]


def _confusions(systems: Sequence[System]) -> list[tuple[str, list[str]]]:
    return [
        ("Confusion", [_embed(system.first.artifact("test/confusion.png")) for system in systems])
    ]


def _embed(path: Path) -> str:
    buffer = io.BytesIO()
    with Image.open(path) as image:
        image.thumbnail((640, 640))
        image.convert("RGB").save(buffer, "jpeg", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _embed_figure(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
