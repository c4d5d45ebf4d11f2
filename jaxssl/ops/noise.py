"""Dropout, additive noise and other full-size draws, from a counter hash.

A Threefry draw is a loop of its own that writes a full-size array, and a step has dozens: they
would take a good part of both its compile time and its run time. This hash is a dozen integer
operations that fuse into whatever uses them, and it gives the same masks on every back end.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, UInt32

from jaxssl.ops.backend import seal
from jaxssl.types import Key

_GOLDEN = 0x9E3779B9  # 2^32 over the golden ratio: spreads consecutive draws over the key space.


def _avalanche(x: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """MurmurHash3's 32-bit finaliser: each input bit flips each output bit half of the time."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


@jax.jit(static_argnums=(2, 3, 4))
def _uniform(words: Array, salt: Array, shape: tuple[int, ...], low: float, high: float) -> Array:
    counter = lax.iota(np.uint32, math.prod(shape)).reshape(shape)
    bits = _avalanche(_avalanche(counter ^ words[0]) + words[1] + salt)
    return low + ((bits >> 9).astype(np.int32).astype(np.float32) + 0.5) * ((high - low) * 2.0**-23)


class Noise:
    """The noise of one forward pass. Equal keys give equal noise; no key gives none."""

    def __init__(self, key: Key | None) -> None:
        self._words = None if key is None else jax.random.key_data(key)
        self._draws = 0

    def uniform(self, shape: tuple[int, ...], low: float = 0.0, high: float = 1.0) -> Array:
        """Fresh float32 numbers strictly between `low` and `high`."""
        assert self._words is not None
        self._draws += 1
        salt = np.uint32(self._draws * _GOLDEN % 2**32)
        return _uniform(self._words, salt, shape, low, high)

    def dropout(self, x: Array, rate: float) -> Array:
        """Zero each entry with probability `rate` and rescale the rest."""
        if self._words is None or not rate:
            return x
        return jnp.where(self.uniform(x.shape) >= rate, x * (1 / (1 - rate)), 0)

    def gaussian(self, x: Array, deviation: float) -> Array:
        """Add independent normal noise."""
        if self._words is None or not deviation:
            return x
        normal = math.sqrt(2) * lax.erf_inv(self.uniform(x.shape, -1, 1))
        return seal(x + (deviation * normal).astype(x.dtype))
