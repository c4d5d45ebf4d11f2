"""3x3 convolution by Winograd's minimal filtering (Lavin and Gray 2016), for the CPU.

A tile of m x m outputs costs (m + 2)^2 products per channel pair instead of 9 m^2. Everything
here is linear in each argument, so derivatives of any order come from autodiff.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxssl.ops.backend import seal
from jaxssl.ops.tiles import TILE, Grid, Matrix, Tiles, along, with_borders

# Rounding grows quickly with the tile. Within these limits the result errs by under 1e-4 of its
# size. TensorFloat-32, the default on a GPU, errs by 3e-4.
_LONGEST_TILE, _TILE_SIDES = 12, 18
_CUT_SIDE, _DENSE_SIDE, _ONE_PASS_AREA = 32, 64, 36  # Measured.
_LARGEST_KEPT_MAP = 6_000_000  # Values. Above this, the backward pass makes the tiles again.
# Moving a value through memory, in multiply-adds. A kernel's is also transformed and packed.
_MOVE, _KERNEL_MOVE = 20, 40
# Tiles are chosen for this batch size, so that an example's rounding does not depend on its batch.
_TYPICAL_BATCH = 48


class _Transform(NamedTuple):
    """`matrix` on each of `tiles` windows along an axis of `size`, which has zeros around it."""

    matrix: Matrix
    size: int
    tiles: int
    stride: int
    before: int = 0

    def dense(self) -> Float[np.ndarray, "outputs tiles size"]:
        """The same linear map, written out."""
        matrix = np.array(self.matrix, np.float32)
        start = np.arange(self.tiles) * self.stride - self.before
        picks = (start[:, None] + np.arange(matrix.shape[1]))[..., None] == np.arange(self.size)
        return np.einsum("ai,tis->ats", matrix, picks.astype(np.float32))


def _hashable(array: np.ndarray) -> Matrix:
    return tuple(map(tuple, array.tolist()))


class _Axis(NamedTuple):
    """The transforms along one axis: B^T, G and A in the paper."""

    inputs: _Transform
    kernel: Matrix
    outputs: _Transform


@cache
def _axis(size: int, padding: int, tile: int) -> _Axis:
    """Toom-Cook matrices for tiles with this many outputs."""
    out = size + 2 * padding - 2
    count = -(-out // tile)
    # Evenly spaced directions, drawn towards +-1. This is close to the points that round best.
    slopes = np.tan((np.arange(tile + 1) - tile / 2) * np.pi / (tile + 2))
    points = np.sign(slopes) * np.abs(slopes) ** 0.75

    def evaluate(terms: int) -> np.ndarray:
        """From a polynomial's coefficients to its values at the points and at infinity."""
        return np.vstack([np.vander(points, terms, True), np.eye(terms)[-1]])

    interpolate = np.linalg.inv(evaluate(tile + 2)).T.round(12)
    return _Axis(
        _Transform(
            matrix=_hashable(interpolate), size=size, tiles=count, stride=tile, before=padding
        ),
        _hashable(evaluate(3)),
        _Transform(matrix=_hashable(evaluate(tile)), size=out, tiles=count, stride=tile),
    )


class _Plan(NamedTuple):
    """How a map is tiled.

    Rows of tiles end up between the two transformed axes. Either the kernel is repeated for each
    row, or the rows are `joined` by a block-diagonal column transform. Both beat a transposition.
    """

    rows: _Axis
    columns: _Axis
    joined: bool = False

    def cost(self, n: int, inputs: int, outputs: int) -> int:
        """An estimate for `_by_products`, in multiply-adds."""
        rows, columns = self.rows.inputs, self.columns.inputs
        height, width = (len(axis.matrix) * axis.tiles for axis in (rows, columns))
        joined = rows.tiles if self.joined else 1
        kernels = len(rows.matrix) * len(columns.matrix) * rows.tiles // joined
        transforms = height * (columns.size * (rows.size + joined * width) + 2 * _MOVE * width)
        mixing = n * height * width + _KERNEL_MOVE * kernels
        return mixing * inputs * outputs + transforms * n * (inputs + outputs) // 2


def winograd(
    x: Float[Array, "height width n inputs"], kernel: Float[Array, "3 3 inputs outputs"], pad: int
) -> Float[Array, "out_height out_width n outputs"]:
    """Stride-1 convolution with `pad` zeros on every side."""
    height, width, n, _ = x.shape
    if min(height, width) >= _CUT_SIDE or max(height, width) > _DENSE_SIDE:
        return _by_cutting(x, kernel, pad)
    plans = (
        _Plan(_axis(height, pad, tall), _axis(width, pad, wide), joined)
        for tall, wide in product(range(2, _LONGEST_TILE + 1), repeat=2)
        for joined in (False, True)
        if tall + wide <= _TILE_SIDES
    )
    plan = min(plans, key=lambda plan: plan.cost(_TYPICAL_BATCH, *kernel.shape[2:]))
    if height * width <= _ONE_PASS_AREA:
        return _in_one_pass(x, kernel, plan)
    plan = min(plan._replace(joined=False), plan, key=lambda plan: plan.cost(n, *kernel.shape[2:]))
    return _by_products(x, kernel, plan)


def winograd_on_tiles(x: Tiles, kernel: Float[Array, "3 3 inputs outputs"], grid: Grid) -> Tiles:
    """The "SAME" convolution of the map that was cut into `x`."""
    axis = _axis(TILE, 1, TILE)
    inputs, outputs = axis.inputs.matrix, np.array(axis.outputs.matrix, np.float32).T

    def mix(x: Array, kernel: Array) -> Array:
        x = seal(x).reshape(TILE, TILE, *grid, -1)
        x = with_borders(with_borders(x, inputs, 1), inputs, 0)
        return _multiply(x, kernel, _Plan(axis, axis))

    # The transformed tiles are larger than the map, and the kernel's gradient needs them.
    y = (jax.checkpoint(mix) if x.size > _LARGEST_KEPT_MAP else mix)(x, kernel)
    return seal(along(outputs, along(outputs, y, 0), 1).reshape(*x.shape[:3], -1))


@jax.jit(static_argnums=(1, 2))  # So passes at different batch sizes share the result.
def _transformed(kernel: Array, plan: _Plan, repeats: int) -> Array:
    matrix = np.kron(np.repeat(plan.rows.kernel, repeats, axis=0), plan.columns.kernel)
    return (jnp.asarray(matrix, kernel.dtype) @ kernel.reshape(9, -1)).reshape(
        -1, *kernel.shape[2:]
    )


def _multiply(tiles: Array, kernel: Array, plan: _Plan, repeats: int = 1) -> Array:
    """Mix channels with one matrix product per tile position."""
    kernel = _transformed(kernel, plan, repeats)
    y = tiles.reshape(len(kernel), -1, kernel.shape[1]) @ kernel
    return y.reshape(*tiles.shape[:-1], -1)


def _by_cutting(x: Array, kernel: Array, pad: int) -> Array:
    """Large maps repay the two copies that cutting and joining take."""
    height, width = x.shape[:2]
    x = jnp.pad(x, [(0, -height % TILE), (0, -width % TILE), (0, 0), (0, 0)])
    grid, crop = Grid(len(x) // TILE, x.shape[1] // TILE), 1 - pad
    y = grid.join(winograd_on_tiles(grid.cut(x), kernel, grid))
    return y[crop : height - crop, crop : width - crop]


def _by_products(x: Array, kernel: Array, plan: _Plan) -> Array:
    """Padding, tiling and transform along an axis are one small dense matrix."""
    rows, columns = plan.rows, plan.columns
    joined = rows.inputs.tiles if plan.joined else 1

    def dense(windows: _Transform, blocks: int = 1) -> np.ndarray:
        matrix = np.einsum("pts,ab->patbs", windows.dense(), np.eye(blocks, dtype=np.float32))
        return matrix.reshape(-1, blocks * windows.size)

    def along_axis(matrix: np.ndarray, x: Array, axis: int) -> Array:
        """Rows of tiles first move to that axis, as many as the matrix takes."""
        sides = (matrix.shape[1], -1) if axis == 0 else (-1, matrix.shape[1])
        return along(matrix, x.reshape(*sides, x.shape[2]), axis)

    tiles = along(dense(rows.inputs), jax.lax.collapse(seal(x), 2), 0)
    tiles = along_axis(dense(columns.inputs, joined), tiles, 1)
    y = _multiply(tiles, kernel, plan, rows.inputs.tiles // joined)
    y = along_axis(dense(rows.outputs).T, along_axis(dense(columns.outputs, joined).T, y, 1), 0)
    return seal(y.reshape(*y.shape[:2], x.shape[2], -1))


def _in_one_pass(x: Array, kernel: Array, plan: _Plan) -> Array:
    """Tiny maps: one dense matrix transforms both axes."""

    def dense(rows: _Transform, columns: _Transform) -> np.ndarray:
        matrix = np.einsum("pth,quw->pqtuhw", rows.dense(), columns.dense())
        return matrix.reshape(-1, rows.size * columns.size)

    (height, width, n, _), rows, columns = x.shape, plan.rows, plan.columns
    tiles = dense(rows.inputs, columns.inputs) @ seal(x).reshape(height * width, -1)
    y = dense(rows.outputs, columns.outputs).T @ _multiply(tiles, kernel, plan)
    return seal(y.reshape(rows.outputs.size, columns.outputs.size, n, -1))
