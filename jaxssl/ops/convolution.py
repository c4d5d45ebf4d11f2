"""Convolution and transposed convolution.

On the CPU both are built from matrix products. They are faster than `lax.conv` there, whose
gradient also slows down a hundredfold inside a compiled loop.
"""

import math
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxssl.errors import UserError
from jaxssl.ops.backend import seal, use_cpu_ops
from jaxssl.ops.sharding import device_count, on_each_device
from jaxssl.ops.tiles import TILE, WHOLE, Grid
from jaxssl.ops.windows import Windows, fold, unfold
from jaxssl.ops.winograd import winograd, winograd_on_tiles

Maps = Float[Array, "height width n channels"]
Kernel = Float[Array, "size size inputs outputs"]
Padding = Literal["SAME", "VALID"]

_LAYOUT = ("HWNC", "HWIO", "HWNC")
_SHARED_TAPS = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], np.float32)
_FEW_CHANNELS = 8  # Below this, Winograd's transforms cost more than they save.
_FEW_POSITIONS = 1024  # Likewise for the transform of a stride-2 layer's kernel.


@jax.jit(static_argnames=("stride", "padding", "grid"))
def conv(
    x: Maps, kernel: Kernel, *, stride: int = 1, padding: Padding = "SAME", grid: Grid = WHOLE
) -> Maps:
    """Cross-correlate. "SAME" puts `(size - 1) // 2` zeros on every side, whatever the stride.

    A 3x3 "SAME" layer at stride 1 can take and return maps that are cut by `grid_for`'s `grid`.
    """
    size, _, inputs, outputs = kernel.shape
    if grid != WHOLE:
        assert (size, stride, padding) == (3, 1, "SAME")
        if inputs >= _FEW_CHANNELS:
            return winograd_on_tiles(x, kernel, grid)
        bordered = unfold(grid.join(x), *(_patches(TILE * n, TILE + 2, TILE, 1) for n in grid))
        return conv(lax.collapse(bordered, 2, 5), kernel, padding="VALID")
    pad = (size - 1) // 2 if padding == "SAME" else 0
    if min(x.shape[:2]) + 2 * pad < size:
        raise UserError(
            f"the images are too small for this network: a {size}x{size} layer gets a map of "
            f"{x.shape[0]}x{x.shape[1]}.\nUse larger images, or the digits_etgan config."
        )
    kernel = kernel.astype(x.dtype)
    if not use_cpu_ops():
        return lax.conv_general_dilated(
            x, kernel, (stride, stride), [(pad, pad)] * 2, dimension_numbers=_LAYOUT
        )
    if x.shape[2] >= device_count() > 1:
        return on_each_device(partial(conv, stride=stride, padding=padding), x, kernel)
    if size == 1:
        return x[::stride, ::stride] @ kernel[0, 0]
    if stride == 1 and outputs < _FEW_CHANNELS <= inputs:
        sides = [side + 2 * pad - size + 1 for side in x.shape[:2]]
        return _scatter(
            x, kernel[::-1, ::-1], [_patches(s, size, 1, size - 1 - pad) for s in sides]
        )
    if size == 3 and stride == 1 and inputs >= _FEW_CHANNELS and x.dtype == jnp.float32:
        return winograd(x, kernel, pad)
    windows = [_patches(side, size, stride, pad) for side in x.shape[:2]]
    height, width, n, _ = x.shape
    halves = (stride, pad, height % 2, width % 2) == (2, (size - 1) // 2, 0, 0)
    if halves and size in (4, 5) and inputs >= _FEW_CHANNELS and _suits_blocks(x[::2, ::2]):
        # With each 2x2 block as channels, this is a 3x3 convolution, which Winograd serves.
        picks = _block_taps(size)[:, ::-1]
        kernel = jnp.einsum("pta,qub,abco->tupqco", picks, picks, kernel).reshape(3, 3, -1, outputs)
        blocks = seal(x).reshape(height // 2, 2, width // 2, 2, n, -1).transpose(0, 2, 4, 1, 3, 5)
        return conv(seal(lax.collapse(blocks, 3)), seal(kernel))
    if inputs < _FEW_CHANNELS:  # Keep the batch as the contiguous axis while copying patches.
        patches = jnp.einsum("ijhwcn->hijcwn", unfold(seal(x.swapaxes(2, 3)), *windows))
        rows, *_, columns, n = patches.shape
        # One product per row: without a batch axis, XLA copies both operands of the kernel's
        # gradient into transposed form.
        kernels = jnp.broadcast_to(kernel, (rows, *kernel.shape)).reshape(rows, -1, outputs)
        y = jnp.einsum("hkp,hko->hpo", patches.reshape(rows, -1, columns * n), kernels)
        return seal(y.reshape(rows, columns, n, outputs))
    # One product per tap: a single one would need the patches transposed.
    patches = seal(unfold(seal(x), *windows))
    y = patches.reshape(size**2, -1, inputs) @ kernel.reshape(size**2, inputs, outputs)
    return seal(y.sum(axis=0).reshape(*patches.shape[2:5], outputs))


def conv_transpose(x: Maps, kernel: Kernel) -> Maps:
    """Double both sides: the transpose of a stride-2 "SAME" `conv`."""
    size = len(kernel)
    pad = (size - 1) // 2
    kernel = kernel.astype(x.dtype)
    if not use_cpu_ops():
        return lax.conv_general_dilated(
            x,
            kernel[::-1, ::-1],
            window_strides=(1, 1),
            padding=[(size - 1 - pad, pad + 1)] * 2,
            lhs_dilation=(2, 2),
            dimension_numbers=_LAYOUT,
        )
    if x.shape[2] >= device_count() > 1:
        return on_each_device(conv_transpose, x, kernel)
    height, width, n, inputs = x.shape
    if size > 5 or not _suits_blocks(x):
        return _scatter(x, kernel, [_patches(2 * side, size, 2, pad) for side in (height, width)])
    # Each pixel of a 2x2 output block is a 3x3 convolution of the input, which Winograd serves.
    picks = _block_taps(size)
    kernel = jnp.einsum("pta,qub,abco->tucpqo", picks, picks, kernel).reshape(3, 3, inputs, -1)
    blocks = seal(conv(x, seal(kernel))).reshape(height, width, n, 2, 2, -1)
    return seal(blocks.transpose(0, 3, 1, 4, 2, 5).reshape(2 * height, 2 * width, n, -1))


def upsample_and_conv(x: Maps, kernel: Float[Array, "3 3 inputs outputs"]) -> Maps:
    """Repeat each pixel 2x2, then convolve. Taps that meet the same pixel are summed first."""
    return conv_transpose(x, jnp.einsum("ai,bj,ijco->abco", _SHARED_TAPS, _SHARED_TAPS, kernel))


def _suits_blocks(small: Maps) -> bool:
    """Whether a stride-2 layer with this smaller map gains from Winograd."""
    return math.prod(small.shape[:3]) >= _FEW_POSITIONS and small.dtype == jnp.float32


def _block_taps(size: int) -> Float[np.ndarray, "2 3 size"]:
    """Along an axis: the tap of a transposed kernel from each of 3 inputs to each of 2 outputs."""
    tap = np.arange(2)[:, None] + (size - 1) // 2 - 2 * (np.arange(3) - 1)
    return (tap[..., None] == np.arange(size)).astype(np.float32)


def _scatter(x: Maps, kernel: Kernel, windows: list[Windows]) -> Maps:
    """Mix the channels first, then add each tap's result at its place."""
    return fold(jnp.einsum("hwnc,ijco->ijhwno", x, kernel), *windows)


def _patches(side: int, size: int, stride: int, pad: int) -> Windows:
    count = (side + 2 * pad - size) // stride + 1
    return Windows(length=size, size=side, count=count, stride=stride, before=pad)
