"""Maps cut into square tiles that are stacked along the batch axis, for the CPU.

Winograd is quickest on this layout. Norms, activations and pooling work on it as they are, so a
network can cut a map once for several layers.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxssl.ops.backend import seal, use_cpu_ops
from jaxssl.ops.linear import with_transpose
from jaxssl.ops.sharding import device_count
from jaxssl.ops.windows import pad_axis

TILE = 8
Matrix = tuple[tuple[float, ...], ...]  # Hashable, to be a static argument.
Tiles = Float[Array, "side side rows*columns*n channels"]


class Grid(NamedTuple):
    """How many tiles a map is cut into."""

    rows: int = 1
    columns: int = 1

    def cut(self, x: Float[Array, "height width n channels"]) -> Tiles:
        """The sides must divide by the numbers of tiles."""
        if self == WHOLE:
            return x
        side = len(x) // self.rows
        tiles = seal(x).reshape(self.rows, side, self.columns, side, -1).transpose(1, 3, 0, 2, 4)
        return seal(tiles.reshape(side, side, -1, x.shape[3]))

    def join(self, tiles: Tiles) -> Float[Array, "height width n channels"]:
        """The inverse of `cut`, also after pooling."""
        if self == WHOLE:
            return tiles
        side = len(tiles)
        x = seal(tiles).reshape(side, side, *self, -1).transpose(2, 0, 3, 1, 4)
        return seal(x.reshape(self.rows * side, self.columns * side, -1, tiles.shape[3]))


WHOLE = Grid()


def grid_for(x: Float[Array, "height width n channels"]) -> Grid:
    """The grid on which a run of 3x3 layers is quickest; `WHOLE` if cutting gains nothing."""
    (rows, below), (columns, beside) = (divmod(side, TILE) for side in x.shape[:2])
    suits = use_cpu_ops() and device_count() == 1 and x.dtype == jnp.float32
    return Grid(rows, columns) if suits and not below and not beside else WHOLE


def along(matrix: np.ndarray, x: Array, axis: int) -> Array:
    """`matrix` times the first or the second axis of `x`."""
    if axis == 0:
        y = matrix @ x.reshape(len(x), -1)
    else:
        y = np.broadcast_to(matrix, (len(x), *matrix.shape)) @ x.reshape(*x.shape[:2], -1)
    return y.reshape(*x.shape[:axis], len(matrix), *x.shape[axis + 1 :])


def with_borders(
    x: Float[Array, "height width rows columns rest"], matrix: Matrix, axis: int
) -> Array:
    """`along`, for tiles that each take in one more line from the neighbours on both sides.

    The first and the last column of `matrix` must have one nonzero entry each, as Winograd's input
    transform has. The neighbours then add to two lines of the result, so nothing is copied.
    """
    # Fused with its neighbours, the update in place would turn into a copy.
    return seal(_bordered(seal(x), matrix=matrix, axis=axis, transposed=False))


def _apply(x: Array, *, matrix: Matrix, axis: int, transposed: bool) -> Array:
    full = np.array(matrix, np.float32)
    y = along(full[:, 1:-1].T if transposed else full[:, 1:-1], x, axis)
    for border, source, shift in (full[:, 0], TILE - 1, 1), (full[:, -1], 0, -1):
        (target,) = np.flatnonzero(border).tolist()
        weight = border[target]
        if transposed:
            source, target, shift = target, source, -shift
        line = pad_axis(lax.slice_in_dim(x, source, source + 1, axis=axis), 2 + axis, shift, -shift)
        # With an index that it can see, XLA copies all of `y` instead of adding in place.
        y, index = lax.optimization_barrier((y, np.uint32(target)))
        line = lax.dynamic_slice_in_dim(y, index, 1, axis) + weight * line
        y = lax.dynamic_update_slice_in_dim(y, line, index, axis)
    return y


def _shape(
    shape: tuple[int, ...], *, matrix: Matrix, axis: int, transposed: bool
) -> tuple[int, ...]:
    return *shape[:axis], TILE if transposed else len(matrix), *shape[axis + 1 :]


_bordered = with_transpose(_apply, _shape)
