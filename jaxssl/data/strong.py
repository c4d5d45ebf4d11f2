"""Strong augmentation in the manner of RandAugment with Cutout, on the device."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxssl import ops
from jaxssl.data.augment import Augment, Images
from jaxssl.errors import require_range
from jaxssl.types import Key

Amounts = Float[Array, "n 1 1 1"]  # Each in (0, 1).
_BINS = 8  # Of the histogram that `equalise` flattens.


def _away_from(base: Array | float, x: Images, amount: Amounts) -> Images:
    """An amount of one half changes nothing."""
    return base + (0.1 + 1.8 * amount) * (x - base)


def brightness(x: Images, amount: Amounts) -> Images:
    """Scale towards or away from black."""
    return _away_from(0.0, x, amount)


def contrast(x: Images, amount: Amounts) -> Images:
    """Scale about the image's mean."""
    return _away_from(x.mean(axis=(1, 2, 3), keepdims=True), x, amount)


def saturation(x: Images, amount: Amounts) -> Images:
    """Scale about each pixel's grey."""
    return _away_from(x.mean(axis=3, keepdims=True), x, amount)


def sharpness(x: Images, amount: Amounts) -> Images:
    """Scale about a blurred copy."""
    wide = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")
    around = wide[:, :-2, 1:-1] + wide[:, 2:, 1:-1] + wide[:, 1:-1, :-2] + wide[:, 1:-1, 2:]
    return _away_from((4 * x + around) / 8, x, amount)


def posterise(x: Images, amount: Amounts) -> Images:
    """Keep 4 to 7 bits."""
    levels = jnp.exp2(jnp.floor(4 + 4 * amount)) - 1
    return jnp.round(x * levels) / levels


def solarise(x: Images, amount: Amounts) -> Images:
    """Invert the values above a level."""
    return jnp.where(x > amount, 1 - x, x)


def autocontrast(x: Images, _: Amounts) -> Images:
    """Stretch each channel to the full range."""
    low, high = x.min(axis=(1, 2), keepdims=True), x.max(axis=(1, 2), keepdims=True)
    return jnp.where(high > low, (x - low) / jnp.maximum(high - low, 1e-6), x)


def equalise(x: Images, _: Amounts) -> Images:
    """Flatten each image's coarse histogram."""
    below = [(x < k / _BINS).mean(axis=(1, 2, 3), keepdims=True) for k in range(1, _BINS)]
    shares = jnp.diff(jnp.stack(below), axis=0, prepend=0.0, append=1.0)
    return sum((share * jnp.clip(x * _BINS - k, 0, 1) for k, share in enumerate(shares)), 0 * x)


COLOUR = autocontrast, equalise, brightness, contrast, saturation, sharpness, posterise, solarise


@dataclass(frozen=True, kw_only=True)
class StrongAugment:
    """Colour changes, a warp, a blanked square and noise, in that order."""

    colour: float = 0.15
    """The probability of each of eight colour changes."""
    warp: Augment = Augment(shift=4.0, rotate=15.0, shear=0.15)
    cutout: float = 0.5
    """The largest side of the square, as a fraction of the image's."""
    fill: float = 0.5
    """The square's grey level."""
    noise: float = 0.0
    """The deviation of Gaussian noise. Rows of features get this alone."""

    def __post_init__(self) -> None:
        require_range(self, "colour", "cutout", "fill", low=0, high=1, closed=True)
        require_range(self, "noise", low=0)

    def __call__(self, key: Key, x: Float[Array, "n ..."]) -> Float[Array, "n ..."]:
        warp_key, noise_key = jax.random.split(key)
        noise = ops.Noise(noise_key)
        if x.ndim == 4:
            for change in COLOUR if self.colour else ():
                chance, amount = ops.seal(noise.uniform((2, len(x), 1, 1, 1)))
                x = ops.seal(jnp.where(chance < self.colour, jnp.clip(change(x, amount), 0, 1), x))
            x = self._cut_out(noise, self.warp(warp_key, x))
        return noise.gaussian(x, self.noise)

    def _cut_out(self, noise: ops.Noise, x: Images) -> Images:
        if not self.cutout:
            return x
        row, column, size = ops.seal(noise.uniform((3, len(x), 1, 1, 1)))
        rows, columns = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in x.shape[1:3])
        distance = jnp.maximum(abs(rows[:, None, None] - row), abs(columns[:, None] - column))
        return jnp.where(distance < size * self.cutout / 2, self.fill, x)
