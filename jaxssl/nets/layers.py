"""The layers that the networks share. Maps are (height, width, batch, channels), as in `ops`."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxssl import ops
from jaxssl.errors import UserError, require_range
from jaxssl.ops import Maps, Padding

OneHot = Float[Array, "n classes"]
STATISTICS, NORM_INPUTS = "batch_stats", "norm_inputs"  # Flax collections.


class Network(nn.Module, kw_only=True):
    """What every network has."""

    width: float = 1.0
    """Multiplies the size of every hidden layer."""

    def __post_init__(self) -> None:
        require_range(self, "width", low=0.001)
        super().__post_init__()

    @nn.nowrap
    def scaled(self, features: int) -> int:
        """A layer's size at this width; a multiple of 8 unless the width is 1."""
        return features if self.width == 1 else max(8, round(features * self.width / 8) * 8)


def require_images(network: nn.Module, shape: tuple[int, ...]) -> None:
    """Refuse rows of features where a network needs images."""
    if len(shape) != 3:
        raise UserError(
            f"{type(network).__name__} needs images, but each example has shape {shape}.\n"
            "Use a config with perceptrons, such as moons_etgan."
        )


def to_maps(images: Float[Array, "n height width channels"]) -> Maps:
    """From the layout of images to that of feature maps."""
    return jnp.moveaxis(images, 0, 2)


def global_mean(x: Maps) -> Float[Array, "n channels"]:
    """Average over space."""
    return x.mean(axis=(0, 1), dtype=jnp.float32).astype(x.dtype)


def flatten(x: Maps) -> Float[Array, "n features"]:
    """A row for each example."""
    return jnp.moveaxis(x, 2, 0).reshape(x.shape[2], -1)


def to_images(x: Maps, shape: tuple[int, ...]) -> Float[Array, "n height width channels"]:
    """A generator's last map as float32 pixels in [0, 1], cropped to `shape`."""
    x = x[: shape[0], : shape[1]].astype(jnp.float32)
    return jnp.moveaxis((jnp.tanh(x) + 1) / 2, 2, 0)


@jax.custom_jvp
def _known(x: Array, value: Array) -> Array:
    """`value`, with the derivative of `x`."""
    return value


_known.defjvp(lambda primals, tangents: (primals[1], tangents[0]))


class BatchNorm(nn.Module):
    """Batch normalisation, optionally followed by 2x2 max pooling.

    It uses the statistics that it is given, or else the batch's own, and keeps no running
    average. `passes` has the ways to call it.
    """

    pool: bool = False

    @nn.compact
    def __call__(self, x: Array) -> Array:
        if self.has_variable(NORM_INPUTS, "x"):
            x = _known(x, self.get_variable(NORM_INPUTS, "x"))
        if self.has_variable(STATISTICS, "mean"):
            given = self.variables[STATISTICS]
            mean, variance = given["mean"], given["variance"]
        else:
            mean, variance = ops.moments(x)
            if self.is_mutable_collection(STATISTICS):
                self.put_variable(NORM_INPUTS, "x", x)
                self.put_variable(STATISTICS, "mean", mean)
                self.put_variable(STATISTICS, "variance", variance)
        scale = self.param("scale", nn.initializers.ones, mean.shape) * lax.rsqrt(variance + 1e-5)
        shift = self.param("bias", nn.initializers.zeros, mean.shape) - mean * scale
        return ops.scale_and_pool(x, scale, shift, pool=self.pool)


class Linear(nn.Module):
    """A dense layer, or a convolution if `size` is set; optionally weight-normalised.

    With `labels`, it acts as if the one-hot label were joined to the input as constant channels.
    """

    features: int
    size: int | None = None
    stride: int = 1
    padding: Padding = "SAME"
    transpose: bool = False  # Doubles the sides of the map.
    upsample: bool = False  # So does this, by repeating pixels before a 3x3 convolution.
    bias: bool = True
    weight_norm: bool = False
    learn_gain: bool = True  # Otherwise weight normalisation leaves every filter at length 1.
    identity: bool = False  # Whether a convolution's first filters start as copies of its input.
    grid: ops.Grid = ops.WHOLE  # How the maps are cut into tiles.

    @nn.compact
    def __call__(self, x: Array, labels: OneHot | None = None) -> Array:
        inputs = x.shape[-1]
        window = () if self.size is None else (self.size, self.size)
        classes = 0 if labels is None else labels.shape[1]
        shape = (*window, inputs + classes, self.features)
        kernel = self.param("kernel", _passing_on if self.identity else _fan_in_uniform, shape)
        if labels is None:
            y = self._product(x, kernel)
        elif self.size is None:
            y = self._product(jnp.concatenate([x, labels.astype(x.dtype)], axis=1), kernel)
        else:
            # Constant channels add a pattern that depends on the label alone. Computing it
            # apart keeps the channel count of the large product aligned.
            y = self._product(x, kernel[:, :, :inputs])
            taps = jnp.einsum("nk,ijko->ijno", labels, kernel[:, :, inputs:])
            ones = jnp.ones((*x.shape[:2], 1, 1), x.dtype)
            y += self._product(ones, taps.reshape(*window, 1, -1)).reshape(y.shape)
        if self.weight_norm:
            scale = lax.rsqrt(jnp.square(kernel).reshape(-1, self.features).sum(axis=0))
            if self.learn_gain:
                scale *= self.param("gain", nn.initializers.constant(math.sqrt(2)), scale.shape)
            y *= scale.astype(y.dtype)
        if self.bias:
            y += self.param("bias", nn.initializers.zeros, (self.features,)).astype(y.dtype)
        return y

    def _product(self, x: Array, kernel: Array) -> Array:
        if self.size is None:
            return x @ kernel.astype(x.dtype)
        if self.transpose:
            return ops.conv_transpose(x, kernel)
        if self.upsample:
            return ops.upsample_and_conv(x, kernel)
        return ops.conv(x, kernel, stride=self.stride, padding=self.padding, grid=self.grid)


def _fan_in_uniform(key: Array, shape: tuple[int, ...]) -> Array:
    """LeCun's uniform initialiser, on the generator that compiles quickly."""
    limit = math.sqrt(3 / math.prod(shape[:-1]))
    return ops.Noise(key).uniform(shape, -limit, limit)


def _passing_on(key: Array, shape: tuple[int, ...]) -> Array:
    """A filter for each input channel that copies it, and small random ones for the rest."""
    size, _, inputs, outputs = shape
    copies = np.zeros(shape, np.float32)
    copies[(size - 1) // 2, (size - 1) // 2] = np.eye(inputs, outputs)
    return jnp.where(np.arange(outputs) < inputs, copies, 0.6 * _fan_in_uniform(key, shape))
