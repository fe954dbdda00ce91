"""A dataset is a list of samples, each in one part of a split."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

Part = Literal["train", "val", "test"]
PARTS: tuple[Part, ...] = ("train", "val", "test")


@dataclass(frozen=True)
class Sample:
    """One photograph and what is known about it.

    Attributes:
        part: None until a split assigns one.
        vessels: The first observer's label. It is None where a publisher withholds it.
        mask: The publisher's field of view. Without one, it is estimated.
    """

    name: str
    image: Path
    person: str
    part: Part | None = None
    vessels: Path | None = None
    second_observer: Path | None = None
    mask: Path | None = None
    grade: int | None = None

    @property
    def files(self) -> list[Path]:
        paths = (self.image, self.vessels, self.second_observer, self.mask)
        return [path for path in paths if path]

    def label_digest(self) -> str:
        return digest(self.vessels.read_bytes()) if self.vessels else str(self.grade)


def digest(contents: bytes | memoryview) -> str:
    """A short hash, by which a model remembers a photograph."""
    return hashlib.sha256(contents).hexdigest()[:16]


def ordered_people(samples: Iterable[Sample]) -> list[str]:
    """People by worst grade, and otherwise in a fixed shuffle.

    Taking them at even steps gives a stratified draw that no seed or library version changes.
    """
    worst: dict[str, int] = defaultdict(int)
    for sample in samples:
        worst[sample.person] = max(worst[sample.person], sample.grade or 0)
    return sorted(worst, key=lambda person: (worst[person], digest(ascii(person).encode())))


def assign(samples: Sequence[Sample], people: Iterable[str], part: Part | None) -> list[Sample]:
    chosen = set(people)
    return [replace(sample, part=part) if sample.person in chosen else sample for sample in samples]


def carve(samples: Sequence[Sample], part: Part, share: float) -> list[Sample]:
    """Move a share of the training people to another part: at least one, and never all."""
    people = ordered_people(sample for sample in samples if sample.part == "train")
    count = min(max(1, round(share * len(people))), len(people) - 1) if share else 0
    return assign(
        samples, (people[(2 * i + 1) * len(people) // (2 * count)] for i in range(count)), part
    )


def in_two_parts(keyed: Iterable[tuple[str, Sample]]) -> list[str]:
    """Describe each group of samples that shares a key but not a part."""
    groups: dict[str, list[Sample]] = defaultdict(list)
    for key, sample in keyed:
        groups[key].append(sample)
    return [
        ", ".join(f"{sample.name} ({sample.part})" for sample in group)
        for group in groups.values()
        if len({sample.part for sample in group}) > 1
    ]
