"""Generators. Every layer sees the label, if there is one. Pixels come out in [0, 1]."""

import math
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl.nets.layers import (
    BatchNorm,
    Linear,
    Network,
    OneHot,
    require_images,
    to_images,
    to_maps,
)

Latent = Float[Array, "n latent"]


class MlpGenerator(Network):
    """A perceptron with batch norm. It makes images or, without the sigmoid, rows of features."""

    hidden: tuple[int, ...] = (500, 500)
    activation: Literal["softplus", "relu"] = "softplus"
    offset: float = 0.0
    """Added before the sigmoid. A negative one starts G on dark images."""

    @nn.compact
    def __call__(self, z: Latent, labels: OneHot | None, shape: tuple[int, ...]) -> Array:
        x, activation = z, getattr(nn, self.activation)
        for i, features in enumerate(self.hidden):
            x = Linear(self.scaled(features), bias=False, name=f"layer{i}")(x, labels)
            x = activation(BatchNorm(name=f"norm{i}")(x))
        # Weight norm keeps the sigmoid from saturating in the first steps.
        head = Linear(math.prod(shape), weight_norm=True, name="head")
        x = head(x, labels).astype(jnp.float32) + self.offset
        return (nn.sigmoid(x) if len(shape) == 3 else x).reshape(-1, *shape)


class ConvGenerator(Network):
    """A dense layer to a small map, then a 5x5 transposed convolution for each doubling."""

    channels: tuple[int, ...] = (512, 256, 128)
    """Of each map but the image."""

    @nn.compact
    def __call__(self, z: Latent, labels: OneHot | None, shape: tuple[int, ...]) -> Array:
        require_images(self, shape)
        first, *rest = (self.scaled(channels) for channels in self.channels)
        start = [-(-side // 2 ** len(self.channels)) for side in shape[:2]]
        x = Linear(math.prod(start) * first, bias=False, name="layer0")(z, labels)
        x = to_maps(nn.relu(BatchNorm(name="norm0")(x)).reshape(len(z), *start, first))
        for i, features in enumerate(rest, 1):
            x = Linear(features, 5, transpose=True, bias=False, name=f"layer{i}")(x, labels)
            x = nn.relu(BatchNorm(name=f"norm{i}")(x))
        return to_images(Linear(shape[2], 5, transpose=True, name="head")(x, labels), shape)


class UpsamplingGenerator(Network):
    """The co-training GAN's: a dense layer, then twice an upsampling and a 3x3 convolution."""

    @nn.compact
    def __call__(self, z: Latent, labels: OneHot | None, shape: tuple[int, ...]) -> Array:
        require_images(self, shape)
        first, *rest = (self.scaled(channels) for channels in (128, 128, 64))
        start = [-(-side // 4) for side in shape[:2]]
        x = Linear(math.prod(start) * first, bias=False, name="layer0")(z, labels)
        x = BatchNorm(name="norm0")(to_maps(x.reshape(len(z), *start, first)))
        for i, features in enumerate(rest, 1):
            x = Linear(features, 3, upsample=True, bias=False, name=f"layer{i}")(x, labels)
            x = nn.relu(BatchNorm(name=f"norm{i}")(x))
        return to_images(Linear(shape[2], 3, name="head")(x, labels), shape)
