"""Random training patches. A patch depends on its key alone, not on workers or on order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import albumentations
import cv2
import numpy as np
from torch.utils.data import Dataset


@dataclass(frozen=True)
class Source:
    """The two `.npy` files of a prepared photograph.

    Attributes:
        pixels: (H, W, C) float32.
        labels: (H, W, 3) uint8: each pixel's share of vessel and of field of view in 0..255,
            and 1 where `pixels` shows retina.
    """

    pixels: Path
    labels: Path

    @lru_cache(maxsize=64)  # noqa: B019 - bounded, as each mapping holds a file open.
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(np.load(self.pixels, mmap_mode="r")), np.asarray(
            np.load(self.labels, mmap_mode="r")
        )


@dataclass(frozen=True)
class Warp:
    """The one affine map that cuts a patch, so that nothing is resampled twice.

    Args:
        degrees: The largest rotation.
        zoom: The smallest and largest magnification.
        flip: Mirror at random, about either axis.
        share: The share of patches that are rotated and zoomed; the rest keep their pixels.
    """

    degrees: float = 0.0
    zoom: tuple[float, float] = (1.0, 1.0)
    flip: bool = False
    share: float = 1.0

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """A 2x2 map from offsets in the patch to offsets in the photograph."""
        matrix = np.diag(random.choice([-1.0, 1.0], 2)) if self.flip else np.eye(2)
        if random.random() >= self.share:
            return matrix
        angle = random.uniform(-self.degrees, self.degrees)
        zoom = np.exp(random.uniform(*np.log(self.zoom)))
        return cv2.getRotationMatrix2D((0, 0), angle, 1 / zoom)[:, :2] @ matrix


class Patches(Dataset[tuple[np.ndarray, np.ndarray, np.ndarray]]):
    """Maps a key to float32 (pixels (C, S, S), vessel share (1, S, S), weight (1, S, S))."""

    def __init__(
        self,
        sources: Sequence[Source],
        size: int,
        warp: Warp,
        augmentations: Sequence[albumentations.BasicTransform],
    ) -> None:
        self.sources, self.size, self.warp = sources, size, warp
        self.augment = albumentations.Compose(list(augmentations)) if augmentations else None

    def __getitem__(self, key: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        random = np.random.default_rng(key)
        pixels, labels = self.sources[random.integers(len(self.sources))].arrays()
        height, width = labels.shape[:2]
        while True:
            x, y = random.integers((width, height))
            if labels[y, x, 1]:
                break
        linear = self.warp.draw(random)
        matrix = np.c_[linear, (x, y) - linear @ np.full(2, self.size // 2)]

        def cut(array: np.ndarray, method: int) -> np.ndarray:
            flags = method | cv2.WARP_INVERSE_MAP
            return np.atleast_3d(cv2.warpAffine(array, matrix, (self.size, self.size), flags=flags))

        pixels = cut(pixels, cv2.INTER_CUBIC)
        labels = cut(labels, cv2.INTER_LINEAR)[..., :2] * np.float32(1 / 255)
        if self.augment:
            self.augment.set_random_seed(int(random.integers(2**31)))
            changed = self.augment(image=pixels, mask=labels)
            labels = changed["mask"]
            pixels = changed["image"] * (labels[..., 1:] > 0)
        labels = labels.transpose(2, 0, 1)
        return pixels.transpose(2, 0, 1), labels[:1], labels[1:]
