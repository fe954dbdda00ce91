"""GOFED's interval type-2 fuzzy edge detector.

Each of four gradients is "black" or "white" to a degree that lies between a lower and an upper
Gaussian membership. Two rules: all black is no edge; any white is an edge.
"""

import cv2
import numpy as np

from retina_lightning.imaging.enhancement import to_bytes

_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
_REACH = 3
_LEVELS = np.arange(256)

# For each gradient, in grey levels: black's width, white's centre, white's width.
UNTUNED = np.tile([25.0, 128.0, 40.0], (4, 1))
LOWEST, HIGHEST = np.array([2.0, 8.0, 2.0]), np.array([80.0, 200.0, 80.0])


def gradients(image: np.ndarray) -> np.ndarray:
    """(4, H, W) uint8 gradients of an (H, W) image in 0..1: across, down, both diagonals.

    Each is the mean rise from a pixel to its two neighbours three pixels away, a fall counting
    as none. An edge is thus marked on its dark side, which is the vessel's. Zero is the surround.
    """
    levels = to_bytes(image)
    padded, (height, width) = np.pad(levels, _REACH), levels.shape

    def rise(dy: int, dx: int) -> np.ndarray:
        neighbour = padded[_REACH * (1 + dy) :, _REACH * (1 + dx) :][:height, :width]
        return cv2.subtract(neighbour, levels)

    means = [cv2.addWeighted(rise(dy, dx), 0.5, rise(-dy, -dx), 0.5, 0) for dy, dx in _DIRECTIONS]
    return np.stack(means) * (image > 0)


def otsu_widths(magnitudes: np.ndarray) -> np.ndarray:
    """The widths of the lowest two of the three Otsu classes of an image's gradients."""
    from skimage.filters import threshold_multiotsu

    counts = cv2.calcHist(
        [magnitudes.reshape(-1, magnitudes.shape[-1])], [0], None, [256], [0, 256]
    ).ravel()
    counts[0] = 0  # The surround.
    if np.count_nonzero(counts) < 3:
        return np.ones(2)
    low, high = threshold_multiotsu(hist=(counts / counts.sum(), _LEVELS), classes=3)
    return np.maximum([low, high - low], 1.0)


def edge_strength(
    magnitudes: np.ndarray, widths: np.ndarray, memberships: np.ndarray
) -> np.ndarray:
    """The defuzzified output in 0..1, for (4, H, W) gradients and (4, 3) memberships.

    A lower membership is its upper one, narrowed to the image's Otsu class where that is less.
    """
    # Products over the gradients of: lower black, upper black, not lower white, not upper white.
    products = np.ones((4, *magnitudes.shape[1:]), np.float32)
    for magnitude, (black, centre, white) in zip(magnitudes, memberships, strict=True):
        short = np.minimum(_LEVELS - centre, 0)  # Beyond its centre, white stays at 1.
        tables = (
            _gaussian(_LEVELS, min(black, widths[0])),
            _gaussian(_LEVELS, black),
            1 - _gaussian(short, min(white, widths[1])),
            1 - _gaussian(short, white),
        )
        for product, table in zip(products, tables, strict=True):
            product *= cv2.LUT(magnitude, table.astype(np.float32))
    plain_lower, plain_upper = products[:2]
    edge_lower, edge_upper = 1 - products[2:]
    # With two rules, whose outputs are 0 and 1, Karnik-Mendel type reduction has a closed form.
    left = edge_lower / (edge_lower + plain_upper)
    right = edge_upper / (edge_upper + plain_lower)
    return (left + right) / 2


def _gaussian(offset: np.ndarray, width: float) -> np.ndarray:
    # The floor keeps some rule firing, and the products clear of slow denormal numbers.
    return np.maximum(np.exp(-0.5 * (offset / width) ** 2), 1e-4)


def fuzzy_edges(image: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    """The (H, W) edge strength of an enhanced image."""
    magnitudes = gradients(image)
    return edge_strength(magnitudes, otsu_widths(magnitudes), memberships)
