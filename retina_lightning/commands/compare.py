"""Compare runs: means over seeds and folds, intervals over people, and paired tests."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

EXAMPLE = "unet_chase eamr_chase fast_unet_chase --output comparison/"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="a run id, a run name (all its seeds and folds), or a sweep",
    )
    parser.add_argument("--output", "-o", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--baseline",
        metavar="RUN",
        help="the system to test the others against (default: the first given, or first run)",
    )


def run(options: Namespace) -> None:
    from retina_lightning.reports.comparison import compare
    from retina_lightning.reports.tables import markdown

    for table in compare(**vars(options)):
        print(markdown(table))
    print(
        f"Wrote {options.output / 'index.html'}, with tables.md, tables.csv and tables.tex "
        "beside it."
    )
