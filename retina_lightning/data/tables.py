"""The one reader of label tables, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from retina_lightning.errors import InputError

MAX_BYTES = 200_000_000
_TITLE_ROWS = 20

# Each column, by the headings that mean it. The first is the one that the docs use.
Headings = Mapping[str, Sequence[str]]
COMMON: Headings = {
    "image": (
        "image",
        "image_id",
        "image_name",
        "image_path",
        "id_code",
        "file",
        "filename",
        "file_name",
        "photograph",
    ),
    "person": ("person", "person_id", "patient", "patient_id", "subject", "subject_id"),
    "split": ("split", "set", "subset", "partition"),
}
GRADED: Headings = {
    **COMMON,
    "level": ("level", "grade", "diagnosis", "dr_grade", "dr_level", "label"),
}
VESSELS: Headings = {
    **COMMON,
    "label": ("label", "vessels"),
    "mask": ("mask", "fov", "field_of_view"),
}


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]
    overflows: bool


def read_table(path: Path, headings: Headings, required: Sequence[str]) -> list[Row]:
    """The rows below the header, with the cells of the known columns, trimmed."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook. Save its sheet as CSV UTF-8.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a label table.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text (byte {error.start}). Save it as CSV UTF-8."
        ) from error

    meaning = {_plain(heading): column for column, names in headings.items() for heading in names}
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            for header in reader:
                columns = [meaning.get(_plain(cell)) for cell in header]
                if set(required) <= set(columns):
                    places = _places(path, header, columns, headings)
                    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
                    return [
                        Row(
                            line,
                            {name: "".join(cells[i : i + 1]) for name, i in places.items()},
                            any(cells[len(header) :]),
                        )
                        for line, cells in rows
                        if any(cells) and cells != [cell.strip() for cell in header]
                    ]
                if reader.line_num > _TITLE_ROWS:
                    break
        except csv.Error as error:
            raise InputError(
                f"{path}, line {reader.line_num}, is not valid CSV: {error}."
            ) from error
    first = text.strip().partition("\n")[0][:80]
    raise InputError(
        f"{path} needs a header row with the columns {' and '.join(required)}. It starts with "
        f"{first!r}."
    )


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def _places(
    path: Path, header: list[str], columns: list[str | None], headings: Headings
) -> dict[str, int]:
    """Where each column is. Its own name wins over a synonym; two of a kind are refused."""
    places = {}
    for column in headings:
        found = [i for i, meant in enumerate(columns) if meant == column]
        found = [i for i in found if _plain(header[i]) == column] or found
        if len(found) > 1:
            names = " and ".join(repr(header[i]) for i in found)
            raise InputError(f"{path}: {names} could each be the column {column!r}. Rename one.")
        if found:
            places[column] = found[0]
    return places
