"""Class-conditional generators. Every layer sees the label. Pixels come out in [0, 1]."""

import math
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl.errors import require_range
from jaxssl.nets.layers import BatchNorm, Linear, OneHot, require_images, scaled, to_maps

Latent = Float[Array, "n latent"]


class MlpGenerator(nn.Module):
    """A perceptron with batch norm. It makes images or, without the sigmoid, rows of features."""

    hidden: tuple[int, ...] = (500, 500)
    width: float = 1.0
    """Multiplies every hidden layer's size."""
    activation: Literal["softplus", "relu"] = "softplus"
    offset: float = 0.0
    """Added before the sigmoid. A negative one starts G on dark images."""

    def __post_init__(self) -> None:
        require_range(self, "width", low=0.001)
        super().__post_init__()

    @nn.compact
    def __call__(self, z: Latent, labels: OneHot, shape: tuple[int, ...]) -> Array:
        x, activation = z, getattr(nn, self.activation)
        for i, features in enumerate(self.hidden):
            x = Linear(scaled(features, self.width), bias=False, name=f"layer{i}")(x, labels)
            x = activation(BatchNorm(name=f"norm{i}")(x))
        # Weight norm keeps the sigmoid from saturating in the first steps.
        head = Linear(math.prod(shape), weight_norm=True, name="head")
        x = head(x, labels).astype(jnp.float32) + self.offset
        return (nn.sigmoid(x) if len(shape) == 3 else x).reshape(-1, *shape)


class ConvGenerator(nn.Module):
    """A dense layer to a small map, then a 5x5 transposed convolution for each doubling."""

    channels: tuple[int, ...] = (512, 256, 128)
    """Of each map but the image."""
    width: float = 1.0
    """Multiplies every channel count."""

    def __post_init__(self) -> None:
        require_range(self, "width", low=0.001)
        super().__post_init__()

    @nn.compact
    def __call__(self, z: Latent, labels: OneHot, shape: tuple[int, ...]) -> Array:
        require_images(self, shape)
        first, *rest = (scaled(channels, self.width) for channels in self.channels)
        start = [-(-side // 2 ** len(self.channels)) for side in shape[:2]]
        x = Linear(math.prod(start) * first, bias=False, name="layer0")(z, labels)
        x = to_maps(nn.relu(BatchNorm(name="norm0")(x)).reshape(len(z), *start, first))
        for i, features in enumerate(rest, 1):
            x = Linear(features, 5, transpose=True, bias=False, name=f"layer{i}")(x, labels)
            x = nn.relu(BatchNorm(name=f"norm{i}")(x))
        x = Linear(shape[2], 5, transpose=True, name="head")(x, labels).astype(jnp.float32)
        return jnp.moveaxis((jnp.tanh(x[: shape[0], : shape[1]]) + 1) / 2, 2, 0)
