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


@dataclass(frozen=True, kw_only=True)
class Windows:
    """`count` windows of `length` places, along an axis of `size`."""

    length: int
    size: int
    count: int
    stride: int
    before: int = 0  # Zeros in front of the axis. Zeros behind it are added as needed.


def unfold(
    x: Float[Array, "height width *rest"], rows: Windows, columns: Windows
) -> Float[Array, "row_length column_length row_count column_count *rest"]:
    """Cut a map into windows."""
    return _windows(x, rows=rows, columns=columns, transposed=False)


def fold(
    x: Float[Array, "row_length column_length row_count column_count *rest"],
    rows: Windows,
    columns: Windows,
) -> Float[Array, "height width *rest"]:
    """The transpose of `unfold`."""
    return _windows(x, rows=rows, columns=columns, transposed=True)


def pad_axis(x: Array, axis: int, before: int, after: int) -> Array:
    """Pad one axis with zeros; a negative amount crops."""
    widths = [(before, after, 0) if i == axis else (0, 0, 0) for i in range(x.ndim)]
    return lax.pad(x, np.zeros((), x.dtype), widths) if before or after else x


def _unfold_axis(x: Array, windows: Windows, axis: int) -> list[Array]:
    length, span = windows.length, (windows.count - 1) * windows.stride + 1
    x = pad_axis(x, axis, windows.before, max(0, span + length - 1 - windows.before - windows.size))
    return [lax.slice_in_dim(x, i, i + span, windows.stride, axis) for i in range(length)]


def _fold_axis(taps: list[Array], windows: Windows, axis: int) -> Array:
    stride = windows.stride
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
    return rows.length, columns.length, rows.count, columns.count, *shape[2:]


_windows = with_transpose(_apply, _shape)
