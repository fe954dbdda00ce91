"""From runs to tables and a page."""

import os
from collections.abc import Sequence
from pathlib import Path

from retina_lightning.errors import UserError
from retina_lightning.files import write_csv, write_text
from retina_lightning.reports.groups import System, find_runs, group
from retina_lightning.reports.page import render
from retina_lightning.reports.tables import Table, latex, markdown, tabulate


def compare(
    runs: Sequence[str], output: str | os.PathLike[str], baseline: str | None = None
) -> list[Table]:
    """Write `index.html`, `tables.md`, `tables.csv` and `tables.tex` to the folder `output`.

    Args:
        runs: Run ids, run names or sweep names.
        baseline: The system that the others are tested against. The default is the first given,
            or the one that a sweep ran first.
    """
    groups = group(find_runs(runs))

    def is_baseline(system: System) -> bool:
        return baseline == system.label or any(
            baseline in (run.id, run.name) for run in system.runs
        )

    if baseline and not any(is_baseline(system) for each in groups for system in each.systems):
        labels = ", ".join(
            dict.fromkeys(system.label for each in groups for system in each.systems)
        )
        raise UserError(f"The baseline {baseline!r} is not among the systems: {labels}.")
    tables = [
        tabulate(each, next(filter(is_baseline, each.systems), each.systems[0])) for each in groups
    ]
    page = render(list(zip(groups, tables, strict=True)))

    folder = Path(output)
    records = [record for table in tables for record in table.records]
    write_csv(
        folder / "tables.csv",
        records,
        list(dict.fromkeys(key for record in records for key in record)),
    )
    write_text(folder / "tables.md", "\n".join(map(markdown, tables)))
    write_text(
        folder / "tables.tex",
        "% Needs \\usepackage{booktabs,graphicx}\n" + "\n".join(map(latex, tables)),
    )
    write_text(folder / "index.html", page)
    return tables
