"""The two halves of batch normalisation, the second joined with the pooling that follows it."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxssl.ops.backend import seal, use_cpu_ops
from jaxssl.ops.sharding import device_count

Channels = Float[Array, " channels"]


@jax.jit
def moments(x: Float[Array, "... channels"]) -> tuple[Channels, Channels]:
    """Mean and variance of each channel, in float32."""
    # Merging the axes is faster, but a batch that is split over devices must keep its own.
    x = x.reshape(-1, *x.shape[-2 if device_count() > 1 else -1 :]).astype(jnp.float32)
    axes = tuple(range(x.ndim - 1))
    mean = x.mean(axis=axes)
    return mean, jnp.maximum(jnp.square(x).mean(axis=axes) - jnp.square(mean), 0)


@jax.jit(static_argnames="pool")
def scale_and_pool(
    x: Float[Array, "... channels"], scale: Channels, shift: Channels, *, pool: bool
) -> Float[Array, "... channels"]:
    """`x * scale + shift`, then, if `pool`, the maximum of each whole 2x2 block of the map."""
    if pool and use_cpu_ops():
        # The affine map is monotonic, so choose first and map a quarter of the values.
        x = _choose(x[: len(x) // 2 * 2, : x.shape[1] // 2 * 2], lax.stop_gradient(scale))
        pool = False
    y = (x * scale + shift).astype(x.dtype)
    if pool:
        block = (2, 2, 1, 1)
        return lax.reduce_window(y, -np.inf, lax.max, block, block, "VALID")
    return y


def _corners(x: Array) -> list[Array]:
    x = x.reshape(len(x) // 2, 2, x.shape[1] // 2, 2, *x.shape[2:])
    return [x[:, i, :, j] for i in range(2) for j in range(2)]


@jax.custom_jvp
def _choose(x: Array, direction: Channels) -> Array:
    """The entry of each 2x2 block that lies furthest in its channel's direction."""
    sign = jnp.where(direction < 0, -1, 1).astype(x.dtype)
    a, b, c, d = (corner * sign for corner in _corners(x))
    return seal(jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d)) * sign)


@_choose.defjvp
def _choose_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    y = _choose(*primals)
    a, b, c, _ = (corner == y for corner in _corners(primals[0]))
    winner = jnp.where(a, 0.0, jnp.where(b, 1.0, jnp.where(c, 2.0, 3.0)))
    t = tangents[0].reshape(len(y), 2, y.shape[1], 2, *y.shape[2:])
    mask = winner[:, None, :, None] == np.arange(4.0).reshape(1, 2, 1, 2, 1, 1)
    return y, jnp.where(mask, t, 0).sum((1, 3))
