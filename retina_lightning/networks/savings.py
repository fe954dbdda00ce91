"""Two layers computed with far fewer multiplications, to the same result but for rounding.

Both are for prediction on a CPU: they have no ONNX form, and a GPU has multiplications to spare.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_SPECTRUM_SIZE = 2**21  # Complex numbers at a time, so that they stay in the processor's cache.


def sparse_linear(rows: Tensor, layer: nn.Linear) -> Tensor:
    """`layer(rows)` for (N, C) rows after a ReLU, passing over the units that fire in none."""
    firing = rows.amax(dim=0).nonzero()[:, 0]
    return F.linear(rows.index_select(1, firing), layer.weight.index_select(1, firing), layer.bias)


def fourier_convolution(features: Tensor, layer: nn.Conv2d, dilation: int) -> Tensor:
    """An unpadded convolution with a large square kernel, from (B, C, H, W) to (B, h, w, O).

    Pixels that lie `dilation` apart form a grid of their own. On each grid, convolution is one
    product of matrices for each frequency, whatever the size of the kernel.
    """
    outputs, channels, side, _ = layer.weight.shape
    batch, _, height, width = features.shape
    features = F.pad(features, (0, -width % dilation, 0, -height % dilation))
    rows, columns = (length // dilation for length in features.shape[2:])
    grids = features.reshape(batch, channels, rows, dilation, columns, dilation)
    spectrum = torch.fft.rfft2(grids.permute(0, 3, 5, 1, 2, 4).flatten(0, 2), norm="forward")
    spectrum = spectrum.permute(2, 3, 0, 1).contiguous()

    # The other transforms are written as matrices, since few taps go in and few places come out.
    down, across = _waves(rows), _waves(columns)[: spectrum.shape[1]]
    mirrored = torch.arange(len(across)) * 2 % columns > 0  # Frequencies that stand for two.
    back_down = down[: rows - side + 1]
    back_across = (across[:, : columns - side + 1] * (1 + mirrored[:, None])).T

    parts = []
    for kernel in layer.weight.split(max(1, _SPECTRUM_SIZE // (rows * len(across) * channels))):
        taps = kernel.permute(2, 3, 1, 0).flatten(2).to(torch.complex64)
        response = down[:, :side] @ (across[:, :side] @ taps).flatten(1)
        product = spectrum @ response.view(rows, len(across), channels, -1)
        places = back_across @ (back_down @ product.flatten(1)).view(
            len(back_down), len(across), -1
        )
        grid = places.real.unflatten(2, (batch, dilation, dilation, -1))
        parts.append(grid.permute(2, 0, 3, 1, 4, 5))
    reach = (side - 1) * dilation
    result = torch.cat(parts, dim=-1).reshape(batch, len(back_down) * dilation, -1, outputs)
    assert layer.bias is not None
    return result[:, : height - reach, : width - reach] + layer.bias


def _waves(length: int) -> Tensor:
    """exp(2 pi i f x / length), for each frequency f and place x."""
    index = torch.arange(length)
    return torch.exp(index.outer(index) % length * (2j * math.pi / length))
