"""ORB descriptors, pooled into counts of visual words."""

import cv2
import numpy as np

from retina_lightning.imaging.enhancement import to_bytes

BITS = 256


def descriptors(image: np.ndarray, most: int) -> np.ndarray:
    """(N, 256) bits, as float32, for the strongest corners of an (H, W) image in 0..1."""
    orb = cv2.ORB.create(nfeatures=most, nlevels=3, edgeThreshold=15, patchSize=15)
    packed = orb.detectAndCompute(to_bytes(image), None)[1]
    return (
        np.zeros((0, BITS), np.float32)
        if packed is None
        else np.unpackbits(np.asarray(packed, np.uint8), axis=1).astype(np.float32)
    )


def word_counts(bits: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """How many descriptors lie nearest to each of the (K, 256) words."""
    nearest = (bits @ vocabulary.T - 0.5 * np.square(vocabulary).sum(axis=1)).argmax(axis=1)
    return np.bincount(nearest, minlength=len(vocabulary))
