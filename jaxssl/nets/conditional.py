"""CBN-CGAN's networks, of 4x4 kernels and conditional batch norm. Labels are optional."""

import math
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxssl import ops
from jaxssl.nets.classifiers import Classified, class_head
from jaxssl.nets.generators import Latent
from jaxssl.nets.layers import (
    STATISTICS,
    BatchNorm,
    Linear,
    Network,
    OneHot,
    flatten,
    require_images,
    to_images,
    to_maps,
)
from jaxssl.ops import Maps

Norm = Literal["plain", "conditional", "within_class"]


def class_moments(x: Maps, labels: OneHot) -> tuple[Array, Array]:
    """Each class's mean and variance, (classes, channels). An absent class gets the batch's."""
    x = x.astype(jnp.float32)
    members = jnp.where(labels.any(axis=0), labels, 1)
    shares = (members / members.sum(axis=0)).T
    mean, square = (shares @ power.mean(axis=(0, 1)) for power in (x, jnp.square(x)))
    return mean, jnp.maximum(square - jnp.square(mean), 0)


class ConditionalBatchNorm(nn.Module):
    """Batch norm with a scale and a shift for each class. Statistics work as in `BatchNorm`."""

    within_class: bool = False

    @nn.compact
    def __call__(self, x: Maps, labels: OneHot) -> Maps:
        if self.has_variable(STATISTICS, "mean"):
            given = self.variables[STATISTICS]
            mean, variance = given["mean"], given["variance"]
        else:
            mean, variance = class_moments(x, labels) if self.within_class else ops.moments(x)
            if self.is_mutable_collection(STATISTICS):
                self.put_variable(STATISTICS, "mean", mean)
                self.put_variable(STATISTICS, "variance", variance)
        shape = labels.shape[1], x.shape[-1]
        scale = self.param("scale", nn.initializers.ones, shape) * lax.rsqrt(variance + 1e-5)
        shift = self.param("bias", nn.initializers.zeros, shape) - mean * scale
        return (x * (labels @ scale) + labels @ shift).astype(x.dtype)


def _normalise(x: Maps, labels: OneHot | None, norm: Norm, name: str) -> Maps:
    if norm == "plain" or labels is None:
        return BatchNorm(name=name)(x)
    return ConditionalBatchNorm(norm == "within_class", name=name)(x, labels)


class CbnGenerator(Network):
    """z and the label each make a small map; three transposed convolutions follow."""

    @nn.compact
    def __call__(
        self, z: Latent, labels: OneHot | None, shape: tuple[int, ...], norm: Norm
    ) -> Array:
        require_images(self, shape)
        start = [-(-side // 8) for side in shape[:2]]

        def small_map(row: Array, name: str) -> Maps:
            layer = Linear(math.prod(start) * self.scaled(256), name=name)
            return to_maps(nn.relu(layer(row.astype(z.dtype))).reshape(len(z), *start, -1))

        x = small_map(z, "from_z")
        if labels is not None:
            x = jnp.concatenate([x, small_map(labels, "from_label")], axis=-1)
        for i, features in enumerate((256, 128)):
            x = Linear(self.scaled(features), 4, transpose=True, bias=False, name=f"layer{i}")(x)
            x = nn.relu(_normalise(x, labels, norm, f"norm{i}"))
        return to_images(Linear(shape[2], 4, transpose=True, name="head")(x), shape)


class CbnDiscriminator(Network):
    """The image and the label each make a half-size map; two strided convolutions follow."""

    @nn.compact
    def __call__(self, x: Array, labels: OneHot | None, outputs: int, norm: Norm) -> Classified:
        require_images(self, x.shape[1:])
        margins = [(-side % 8 // 2, (-side % 8 + 1) // 2) for side in x.shape[1:3]]
        x = to_maps(2 * jnp.pad(x, [(0, 0), *margins, (0, 0)]) - 1)  # MNIST becomes 32x32.
        maps = [Linear(self.scaled(64), 4, 2, name="from_image")(x)]
        if labels is not None:
            # A label's map is constant, so each class's result is computed once and then picked.
            count = labels.shape[1]
            planes = jnp.broadcast_to(jnp.eye(count, dtype=x.dtype), (*x.shape[:2], count, count))
            by_class = Linear(self.scaled(64), 4, 2, name="from_label")(planes)
            maps.append(jnp.einsum("nk,hwkc->hwnc", labels.astype(x.dtype), by_class))
        x = nn.leaky_relu(jnp.concatenate(maps, axis=-1), 0.2)
        for i, features in enumerate((256, 512)):
            x = Linear(self.scaled(features), 4, 2, bias=False, name=f"layer{i}")(x)
            x = nn.leaky_relu(_normalise(x, labels, norm, f"norm{i}"), 0.2)
        return class_head(flatten(x), outputs)
