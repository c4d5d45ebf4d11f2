"""3x3 convolution by Winograd's minimal filtering (Lavin and Gray 2016), for the CPU.

A tile of m x m outputs costs (m + 2)^2 products per channel pair instead of 9 m^2. Everything
here is linear in each argument, so derivatives of any order come from autodiff.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxssl.ops.backend import seal
from jaxssl.ops.windows import Windows, as_matrix, fold, unfold

_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # Enough for m = 6, where float32 errs by about 1e-5.
_DENSE_SIDE, _NARROW_DENSE_SIDE, _NARROW = 16, 40, 64  # Measured. The last is in channels.
_LARGEST_KEPT_MAP = 6_000_000  # Values. Above this, the backward pass makes the tiles again.


class _Axis(NamedTuple):
    """The transforms along one axis: B^T, G and A in the paper."""

    inputs: Windows
    kernel: np.ndarray
    outputs: Windows


def _plan(size: int, padding: int) -> _Axis:
    """Toom-Cook matrices for the tile that covers the axis with the fewest products."""
    out = size + 2 * padding - 2
    tile = min(range(2, 7), key=lambda m: -(-out // m) * (m + 2))
    count = -(-out // tile)

    def evaluate(terms: int) -> np.ndarray:
        """From a polynomial's coefficients to its values at the points and at infinity."""
        return np.vstack([np.vander(_POINTS[: tile + 1], terms, True), np.eye(terms)[-1]])

    interpolate = np.linalg.inv(evaluate(tile + 2)).T.round(12)
    return _Axis(
        Windows(matrix=as_matrix(interpolate), size=size, count=count, stride=tile, before=padding),
        evaluate(3).astype(np.float32),
        Windows(matrix=as_matrix(evaluate(tile)), size=out, count=count, stride=tile),
    )


def winograd(
    x: Float[Array, "height width n inputs"], kernel: Float[Array, "3 3 inputs outputs"], pad: int
) -> Float[Array, "out_height out_width n outputs"]:
    """Stride-1 convolution with `pad` zeros on every side."""
    rows, columns = _plan(x.shape[0], pad), _plan(x.shape[1], pad)
    small = max(x.shape[:2]) <= (_NARROW_DENSE_SIDE if x.shape[3] <= _NARROW else _DENSE_SIDE)
    return (_by_products if small else _by_windows)(x, kernel, rows, columns)


def _multiply(tiles: Array, kernel: Array, rows: np.ndarray, columns: np.ndarray) -> Array:
    """Transform the kernel, then mix channels with one matrix product per tile position."""
    kernel = jnp.matmul(np.kron(rows, columns), kernel.reshape(9, -1)).reshape(
        -1, *kernel.shape[2:]
    )
    return tiles.reshape(len(kernel), -1, kernel.shape[1]) @ kernel


def _by_windows(x: Array, kernel: Array, rows: _Axis, columns: _Axis) -> Array:
    """Large maps: the transforms are sparse sums of slices, bound by memory traffic."""

    def mix(x: Array, kernel: Array) -> Array:
        tiles = unfold(x, rows.inputs, columns.inputs)
        return _multiply(tiles, kernel, rows.kernel, columns.kernel).reshape(*tiles.shape[:-1], -1)

    # The tiles are over twice the size of the map, and the kernel's gradient needs them.
    y = (jax.checkpoint(mix) if x.size > _LARGEST_KEPT_MAP else mix)(x, kernel)
    return fold(y, rows.outputs, columns.outputs)


def _by_products(x: Array, kernel: Array, rows: _Axis, columns: _Axis) -> Array:
    """Small maps: padding, tiling and transform along an axis are one small dense matrix."""

    def dense(windows: Windows) -> np.ndarray:
        return windows.dense().reshape(-1, windows.size)

    def along_rows(matrix: np.ndarray, x: Array) -> Array:
        return (matrix @ x.reshape(len(x), -1)).reshape(len(matrix), x.shape[1], -1)

    def along_columns(matrix: np.ndarray, x: Array) -> Array:
        return np.broadcast_to(matrix, (len(x), *matrix.shape)) @ x

    tiles = along_columns(dense(columns.inputs), along_rows(dense(rows.inputs), seal(x)))
    # Rows of tiles lie between the two transformed axes. Repeating the kernel for each row
    # costs less than transposing the tiles.
    y = _multiply(tiles, kernel, rows.kernel.repeat(rows.inputs.count, axis=0), columns.kernel)
    y = y.reshape(*tiles.shape[:2], -1)
    y = along_rows(dense(rows.outputs).T, along_columns(dense(columns.outputs).T, y))
    return seal(y.reshape(*y.shape[:2], x.shape[2], -1))
