"""Sliding windows over a map (`unfold`) and their overlap-add (`fold`).

The two are linear and each is the other's transpose. The one that autodiff derives for strided
slices is a sum of interior pads, which XLA's CPU back end does not vectorise.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxssl.ops.linear import with_transpose

Matrix = tuple[tuple[float, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Windows:
    """`count` windows along an axis of length `size`, each multiplied by `matrix`."""

    matrix: Matrix  # (outputs, window length)
    size: int
    count: int
    stride: int
    before: int = 0  # Zeros in front of the axis. Zeros behind it are added as needed.

    def dense(self) -> Float[np.ndarray, "outputs count size"]:
        """The same linear map, written out."""
        matrix = np.array(self.matrix, np.float32)
        start = np.arange(self.count) * self.stride - self.before
        picks = (start[:, None] + np.arange(matrix.shape[1]))[..., None] == np.arange(self.size)
        return np.einsum("ai,tis->ats", matrix, picks.astype(np.float32))


def as_matrix(array: np.ndarray) -> Matrix:
    """A hashable copy of a matrix."""
    return tuple(map(tuple, array.tolist()))


def unfold(
    x: Float[Array, "height width *rest"], rows: Windows, columns: Windows
) -> Float[Array, "row_outputs column_outputs row_count column_count *rest"]:
    """Cut a map into windows and transform each."""
    return _windows(x, rows=rows, columns=columns, transposed=False)


def fold(
    x: Float[Array, "row_outputs column_outputs row_count column_count *rest"],
    rows: Windows,
    columns: Windows,
) -> Float[Array, "height width *rest"]:
    """The transpose of `unfold`."""
    return _windows(x, rows=rows, columns=columns, transposed=True)


def _mix(matrix: np.ndarray, parts: list[Array]) -> list[Array]:
    """`matrix @ parts`, skipping the zeros."""
    return [
        reduce(add, (p if k == 1 else k * p for k, p in zip(row, parts, strict=True) if k))
        for row in matrix.tolist()
    ]


def pad_axis(x: Array, axis: int, before: int, after: int) -> Array:
    """Pad one axis with zeros; a negative amount crops."""
    widths = [(before, after, 0) if i == axis else (0, 0, 0) for i in range(x.ndim)]
    return lax.pad(x, np.zeros((), x.dtype), widths) if before or after else x


def _unfold_axis(x: Array, windows: Windows, axis: int) -> list[Array]:
    matrix = np.array(windows.matrix)
    length, span = matrix.shape[1], (windows.count - 1) * windows.stride + 1
    x = pad_axis(x, axis, windows.before, max(0, span + length - 1 - windows.before - windows.size))
    taps = [lax.slice_in_dim(x, i, i + span, windows.stride, axis) for i in range(length)]
    return _mix(matrix, taps)


def _fold_axis(parts: list[Array], windows: Windows, axis: int) -> Array:
    taps, stride = _mix(np.array(windows.matrix).T, parts), windows.stride
    spill = (len(taps) - 1) // stride  # How many later windows each window reaches into.
    phases = [
        reduce(add, (pad_axis(tap, axis, j, spill - j) for j, tap in enumerate(taps[i::stride])))
        for i in range(stride)
    ]
    x = lax.collapse(jnp.stack(phases, axis + 1), axis, axis + 2)
    return pad_axis(x, axis, -windows.before, windows.before + windows.size - x.shape[axis])


def _apply(x: Array, *, rows: Windows, columns: Windows, transposed: bool) -> Array:
    if transposed:
        x = _fold_axis([x[:, i] for i in range(x.shape[1])], columns, 2)
        return _fold_axis(list(x), rows, 0)
    return jnp.stack(_unfold_axis(jnp.stack(_unfold_axis(x, rows, 0)), columns, 2), 1)


def _shape(
    shape: tuple[int, ...], *, rows: Windows, columns: Windows, transposed: bool
) -> tuple[int, ...]:
    if transposed:
        return rows.size, columns.size, *shape[4:]
    return len(rows.matrix), len(columns.matrix), rows.count, columns.count, *shape[2:]


_windows = with_transpose(_apply, _shape)
