"""Random training patches. A patch depends on its key alone, not on workers or on order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import albumentations
import cv2
import numpy as np
from torch.utils.data import Dataset

from retina_lightning.errors import UserError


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


class Augmenter:
    """Cuts a square through a random warp, then applies albumentations transforms."""

    def __init__(self, warp: Warp, augmentations: Sequence[albumentations.BasicTransform]) -> None:
        self.warp = warp
        self.transform = albumentations.Compose(list(augmentations)) if augmentations else None
        self.signed = True  # Whether the preparation gives negative values.

    def require_signs_kept(self, size: int, channels: int) -> None:
        """Refuse transforms that take floats to lie in 0..1: they would erase the dark vessels."""
        signed = np.random.default_rng(0).normal(0, 10, (size, size, channels)).astype(np.float32)
        for transform in self.transform.transforms if self.transform else ():
            with np.errstate(invalid="ignore"):
                result = transform(image=signed.copy(), mask=np.ones_like(signed), force_apply=True)
            if not result["image"].min() < 0:
                raise UserError(
                    f"The augmentation {type(transform).__name__} loses negative values, and this "
                    "model's preparation gives them. Use retina_lightning.data.BrightnessContrast "
                    "or OtherCamera, or a preparation whose last step gives values in 0..1."
                )

    def __call__(
        self,
        random: np.random.Generator,
        pixels: np.ndarray,
        labels: np.ndarray | None,
        centre: tuple[int, int],
        size: int,
    ) -> tuple[np.ndarray, Any]:
        """(size, size, C) pixels around (x, y), and the labels, in 0..1, moved with them."""
        linear = self.warp.draw(random)
        matrix = np.c_[linear, centre - linear @ np.full(2, size // 2)]

        def cut(array: np.ndarray, method: int) -> np.ndarray:
            flags = method | cv2.WARP_INVERSE_MAP
            return np.atleast_3d(cv2.warpAffine(array, matrix, (size, size), flags=flags))

        arrays = {"image": cut(pixels, cv2.INTER_CUBIC)}
        if labels is not None:
            arrays["mask"] = cut(labels, cv2.INTER_LINEAR) * np.float32(1 / 255)
        if self.transform:
            if not self.signed:
                # Cubic interpolation overshoots, and a power of a negative value is undefined.
                arrays["image"] = arrays["image"].clip(min=0)
            self.transform.set_random_seed(int(random.integers(2**31)))
            arrays = self.transform(**arrays)
        return arrays["image"], arrays.get("mask")


class Patches(Dataset[tuple[np.ndarray, np.ndarray, np.ndarray]]):
    """Maps a key to float32 (pixels (C, S, S), vessel share (1, S, S), weight (1, S, S))."""

    def __init__(self, sources: Sequence[Source], size: int, augmenter: Augmenter) -> None:
        self.sources, self.size, self.augmenter = sources, size, augmenter

    def __getitem__(self, key: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        random = np.random.default_rng(key)
        pixels, labels = self.sources[int(random.integers(len(self.sources)))].arrays()
        while True:
            x, y = random.integers(labels.shape[1::-1])
            if labels[y, x, 1]:
                break
        pixels, labels = self.augmenter(random, pixels, labels, (x, y), self.size)
        labels = labels.transpose(2, 0, 1)
        # Noise or brightness added to the surround would be something that no photograph has.
        return pixels.transpose(2, 0, 1) * (labels[1] > 0), labels[:1], labels[1:2]
