"""Sliding windows over a map (`unfold`) and their overlap-add (`fold`).

The two are linear and each is the other's transpose. They are a primitive so that autodiff
knows this: the transpose that it derives for strided slices is a sum of interior pads, which
XLA's CPU back end does not vectorise. Unlike `custom_vjp`, a primitive keeps forward mode.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, Float


@dataclass(frozen=True, kw_only=True)
class Windows:
    """`count` windows along an axis of length `size`, each multiplied by `matrix`."""

    matrix: tuple[tuple[float, ...], ...]  # (outputs, window length)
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


def as_matrix(array: np.ndarray) -> tuple[tuple[float, ...], ...]:
    """A hashable copy of a matrix."""
    return tuple(map(tuple, array.tolist()))


def unfold(
    x: Float[Array, "height width *rest"], rows: Windows, columns: Windows
) -> Float[Array, "row_outputs column_outputs row_count column_count *rest"]:
    """Cut a map into windows and transform each."""
    return _windows_p.bind(x, rows=rows, columns=columns, folding=False)


def fold(
    x: Float[Array, "row_outputs column_outputs row_count column_count *rest"],
    rows: Windows,
    columns: Windows,
) -> Float[Array, "height width *rest"]:
    """The transpose of `unfold`."""
    return _windows_p.bind(x, rows=rows, columns=columns, folding=True)


def _mix(matrix: np.ndarray, parts: list[Array]) -> list[Array]:
    """`matrix @ parts`, skipping the zeros."""
    return [
        reduce(add, (p if k == 1 else k * p for k, p in zip(row, parts, strict=True) if k))
        for row in matrix.tolist()
    ]


def _pad(x: Array, axis: int, before: int, after: int) -> Array:
    """Pad one axis with zeros; a negative amount crops."""
    widths = [(before, after, 0) if i == axis else (0, 0, 0) for i in range(x.ndim)]
    return lax.pad(x, np.zeros((), x.dtype), widths) if before or after else x


def _unfold_axis(x: Array, windows: Windows, axis: int) -> list[Array]:
    matrix = np.array(windows.matrix)
    length, span = matrix.shape[1], (windows.count - 1) * windows.stride + 1
    x = _pad(x, axis, windows.before, max(0, span + length - 1 - windows.before - windows.size))
    taps = [lax.slice_in_dim(x, i, i + span, windows.stride, axis) for i in range(length)]
    return _mix(matrix, taps)


def _fold_axis(parts: list[Array], windows: Windows, axis: int) -> Array:
    taps, stride = _mix(np.array(windows.matrix).T, parts), windows.stride
    spill = (len(taps) - 1) // stride  # How many later windows each window reaches into.
    phases = [
        reduce(add, (_pad(tap, axis, j, spill - j) for j, tap in enumerate(taps[i::stride])))
        for i in range(stride)
    ]
    x = lax.collapse(jnp.stack(phases, axis + 1), axis, axis + 2)
    return _pad(x, axis, -windows.before, windows.before + windows.size - x.shape[axis])


def _apply(x: Array, *, rows: Windows, columns: Windows, folding: bool) -> Array:
    if folding:
        x = _fold_axis([x[:, i] for i in range(x.shape[1])], columns, 2)
        return _fold_axis(list(x), rows, 0)
    return jnp.stack(_unfold_axis(jnp.stack(_unfold_axis(x, rows, 0)), columns, 2), 1)


def _abstract(x: Any, *, rows: Windows, columns: Windows, folding: bool) -> Any:
    if folding:
        return jax.core.ShapedArray((rows.size, columns.size, *x.shape[4:]), x.dtype)
    front = len(rows.matrix), len(columns.matrix), rows.count, columns.count
    return jax.core.ShapedArray((*front, *x.shape[2:]), x.dtype)


def _transpose(cotangent: Array, _: Any, *, folding: bool, **windows: Windows) -> list[Array]:
    return [_windows_p.bind(ad.instantiate_zeros(cotangent), folding=not folding, **windows)]


def _batch(args: tuple[Array], axes: tuple[int], **params: Any) -> tuple[Array, int]:
    before, after = (4, 2) if params["folding"] else (2, 4)
    return _windows_p.bind(jnp.moveaxis(args[0], axes[0], before), **params), after


_windows_p = Primitive("windows")
_windows_p.def_impl(jax.jit(_apply, static_argnames=("rows", "columns", "folding")))
_windows_p.def_abstract_eval(_abstract)
mlir.register_lowering(_windows_p, mlir.lower_fun(_apply, multiple_results=False))
ad.deflinear2(_windows_p, _transpose)
batching.primitive_batchers[_windows_p] = _batch
