"""Datasets of the user's own, and the grading datasets that come as a folder and a table."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from retina_lightning.data.base import RetinaData
from retina_lightning.data.grades import GradeData
from retina_lightning.data.pairing import images_below, pair_folder, pair_table
from retina_lightning.data.samples import Sample, carve
from retina_lightning.data.tables import GRADED, read_table
from retina_lightning.data.vessels import VesselData
from retina_lightning.errors import InputError, UserError

_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")


def find_table(root: Path) -> Path | None:
    """`root` if it is a file; or its `labels.csv` or only table, seen through an extra folder."""
    if not root.is_dir():
        return root if root.is_file() else None
    entries = sorted(
        path for path in root.iterdir() if not path.name.startswith((".", "~$", "__MACOSX"))
    )
    tables = [path for path in entries if path.suffix.lower() in _TABLES]
    tables = [path for path in tables if path.name.lower() == "labels.csv"] or tables
    if len(tables) > 1:
        raise InputError(
            f"{root} holds several tables: {', '.join(t.name for t in tables)}. Give the right one "
            "as data.root."
        )
    if not tables and len(entries) == 1 and entries[0].is_dir():
        return find_table(entries[0])
    return tables[0] if tables else None


def looks_graded(root: Path) -> bool:
    """Whether a folder's table holds grades, not the names of label files."""
    try:
        table = find_table(root)
        rows = read_table(table, GRADED, ("image", "level")) if table else []
    except InputError:
        return False
    return any(len(row.cells["level"]) <= 3 and row.cells["level"][:1].isdigit() for row in rows)


class _OwnSplit(RetinaData):
    """Draws, by person, whichever of the validation and test parts the data does not name.

    Args:
        validation_share: Of the training people.
        test_share: Of all people. With 0, everyone trains or validates.
    """

    identifying = (*RetinaData.identifying, "validation_share", "test_share")

    def __init__(
        self, validation_share: float = 0.15, test_share: float = 0.2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not (0 < validation_share < 1 and 0 <= test_share < 1):
            raise UserError(
                "validation_share must be between 0 and 1, and test_share 0 to below 1."
            )
        self.validation_share, self.test_share = validation_share, test_share

    @property
    def name(self) -> str:  # type: ignore[override]
        if self.folder_name:
            return self.folder_name
        folder = self.folder.resolve()
        return (folder.parent if folder.is_file() else folder).name

    def _from_table(self, table: Path, folder: Path) -> list[Sample]:
        samples, unlisted = pair_table(table, folder, graded=self.task == "grades")
        self.left_out += [f"{path} has no row in {table.name}." for path in unlisted]
        return samples

    def _completed(self, samples: list[Sample]) -> list[Sample]:
        given = {sample.part for sample in samples}
        samples = [replace(sample, part=sample.part or "train") for sample in samples]
        self.split_is_ours = "test" not in given
        if given == {None} and len({sample.person for sample in samples}) > 2:
            samples = carve(samples, "test", self.test_share)
        return samples if "val" in given else carve(samples, "val", self.validation_share)


class VesselFolder(_OwnSplit, VesselData):
    """Photographs and vessel labels, paired by name or by a table.

    `root` is the folder or the table.
    """

    def list_samples(self) -> list[Sample]:
        table = find_table(self.folder)
        return self._completed(
            self._from_table(table, table.parent) if table else pair_folder(self.folder)
        )


class GradeFolder(_OwnSplit, GradeData):
    """Photographs and a table of their grades. `root` is the folder or the table."""

    def list_samples(self) -> list[Sample]:
        if (table := find_table(self.folder)) is None:
            images_below(self.folder)
            raise InputError(
                f"{self.folder.resolve()} needs a labels.csv with the columns image and level."
            )
        return self._completed(self._from_table(table, table.parent))


class DeepDRiD(GradeFolder):
    """1,600 photographs of 400 patients (Liu et al., 2022), as `images/` and `labels.csv`."""

    folder_name = "DeepDRiD"
    splits = ("challenge",)


class KaggleDR(_OwnSplit, GradeData):
    """The Kaggle competition's photographs, from EyePACS, in the layout of its download."""

    folder_name = "KaggleDR"
    splits = ("70-30", "official")

    def __init__(
        self, validation_share: float = 0.1, test_share: float = 0.3, **kwargs: Any
    ) -> None:
        super().__init__(validation_share, test_share, **kwargs)

    def _side(self, folder: str, table: str) -> list[Sample]:
        tables = [
            path
            for pattern in (table, f"*/{table}")
            for path in self.folder.glob(pattern)
            if path.is_file()
        ]
        if not tables or not (self.folder / folder).is_dir():
            raise InputError(
                f"{self.folder.resolve()} must hold {folder}/ and {table}. Get them from "
                "https://www.kaggle.com/c/diabetic-retinopathy-detection, join and unpack the "
                "archives there, or set RETINA_DATA to the folder that holds KaggleDR/."
            )
        return self._from_table(tables[0], self.folder / folder)

    def list_samples(self) -> list[Sample]:
        samples = self._side("train", "trainLabels.csv")
        if self.split == "official":
            samples = [replace(sample, part="train") for sample in samples]
            samples += [
                replace(sample, part="test")
                for sample in self._side("test", "retinopathy_solution.csv")
            ]
        samples = self._completed(samples)
        self.split_is_ours = False  # It is a named split, though drawn here.
        return samples
