"""Augmentations that imitate other cameras and diseased eyes, on patches of signed values.

After `LocalContrast` or `Standardise` a patch lies around zero, so blur, noise and lesions simply
add. Albumentations' own colour transforms would clip it to 0..1.
"""

from typing import Any

import cv2
import numpy as np
from albumentations import ImageOnlyTransform


def _field(random: np.random.Generator, shape: tuple[int, ...], grain: float) -> np.ndarray:
    """(H, W) smooth noise of about unit size, whose features are `grain` pixels across."""
    coarse = random.standard_normal([int(side / grain) + 2 for side in shape[:2]], np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)


class BrightnessContrast(ImageOnlyTransform):
    """Scale a patch's values and shift them, without clipping.

    Args:
        brightness: The largest shift, up or down.
        contrast: The largest change of scale, as a share.
        p: The share of patches changed.
    """

    def __init__(self, brightness: float = 0.5, contrast: float = 0.2, p: float = 0.5) -> None:
        super().__init__(p=p)
        self.brightness, self.contrast = brightness, contrast

    def apply(self, img: np.ndarray, **params: Any) -> np.ndarray:
        shift, change = map(float, self.random_generator.uniform(-1, 1, 2))
        return img * (1 + self.contrast * change) + self.brightness * shift


class OtherCamera(ImageOnlyTransform):
    """Change a patch's focus, contrast, colour and noise.

    Args:
        blur: The largest blur, as a Gaussian's sigma in pixels.
        noise: The largest noise deviation.
        colour: How far red and blue may stray, from 0 to 1. At 1 they are often lost or grey.
        p: The share of patches changed.
    """

    def __init__(
        self, blur: float = 2.5, noise: float = 0.25, colour: float = 1.0, p: float = 0.8
    ) -> None:
        super().__init__(p=p)
        self.blur, self.noise, self.colour = blur, noise, colour

    def apply(self, img: np.ndarray, **params: Any) -> np.ndarray:
        random = self.random_generator
        if random.random() < 0.6:
            sigmas = random.uniform(0.3, self.blur) * random.uniform(0.8, 1.2, 2)
            img = cv2.GaussianBlur(img, (0, 0), sigmas[0], sigmaY=sigmas[1])
        elif random.random() < 0.3:
            img = cv2.addWeighted(img, 1.8, cv2.GaussianBlur(img, (0, 0), 2.0), -0.8, 0)
        gain = np.exp(random.normal(-0.15, 0.35) + 0.3 * _field(random, img.shape, 64)).astype(
            np.float32
        )
        mixing = np.eye(3)
        for channel in (0, 2):
            to_green = self.colour * random.uniform(-0.2, 1.0)
            mixing[channel] = (1 - to_green) * mixing[channel] + to_green * mixing[1]
            mixing[channel] *= 1 + self.colour * random.uniform(-1.0, 0.3)
        img = cv2.transform(img, mixing) * gain[..., None]
        for channel in range(3):
            grain = _field(random, img.shape, random.uniform(1, 3.5))
            img[..., channel] += np.float32(self.noise * random.random() ** 2) * grain
        if random.random() < 0.15 * self.colour:
            img = img[..., 1:2].repeat(3, axis=2)  # A red-free photograph.
        return img


class Lesions(ImageOnlyTransform):
    """Add bright and dark blots that are not vessels: exudates, haemorrhages, drusen, scars.

    Args:
        size: The largest blot's radius in pixels.
        p: The share of patches changed.
    """

    def __init__(self, size: float = 24.0, p: float = 0.35) -> None:
        super().__init__(p=p)
        self.size = size

    def apply(self, img: np.ndarray, **params: Any) -> np.ndarray:
        random = self.random_generator
        shape = img.shape
        for _ in range(random.integers(1, 3)):
            radius = np.exp(random.uniform(np.log(3), np.log(self.size)))
            height = _field(random, shape, 1.5 * radius) + 0.25 * _field(
                random, shape, max(2, radius / 2)
            )
            height += 0.6 * _field(random, shape, 64)
            dark = random.random() < 0.5
            # Bright lesions may crowd, and the gaps between them then look like vessels.
            level = random.uniform(1.2, 2.0) if dark else random.uniform(0.4, 1.8)
            blots = ((height - level) * random.uniform(1, 4)).clip(0, 1).astype(np.float32)
            blots = cv2.GaussianBlur(blots, (0, 0), random.uniform(0.7, 2.0))
            # The preparation subtracts the local mean, which leaves a halo around each blot.
            blots -= cv2.blur(blots, (61, 61))
            strength = random.uniform(0.6, 3.0) * (-1 if dark else 1)
            colour = strength * np.array(
                [random.uniform(0.3, 1.2), 1, random.uniform(0.2, 1)], np.float32
            )
            img = img + blots[..., None] * colour
        return img.clip(-4, 4)
