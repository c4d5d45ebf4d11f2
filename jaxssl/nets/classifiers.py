"""Classifiers. Each returns float32 logits and its last hidden layer."""

from typing import Literal, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl import ops
from jaxssl.errors import require_range
from jaxssl.nets.layers import BatchNorm, Linear, global_mean, require_images, scaled, to_maps
from jaxssl.ops import Padding
from jaxssl.types import Key


class Classified(NamedTuple):
    """A classifier's output."""

    logits: Float[Array, "n classes"]
    features: Float[Array, "n features"]


class Block(NamedTuple):
    """Convolution, batch norm and activation; then pooling and dropout if `pool`."""

    features: int
    size: int = 3
    padding: Padding = "SAME"
    pool: bool = False


def _stage(features: int) -> tuple[Block, ...]:
    return Block(features), Block(features), Block(features, pool=True)


_TOP = Block(512, padding="VALID"), Block(256, 1), Block(128, 1)
PLANS = {
    "digits": (Block(32), Block(32, pool=True), Block(64), Block(64)),
    "mnist": (
        Block(32, 5, "VALID", pool=True),
        Block(64),
        Block(64, padding="VALID", pool=True),
        Block(128),
        Block(128),
    ),
    "cifar": (*_stage(128), *_stage(256), *_TOP),
    "faces": (*_stage(32), *_stage(128), *_stage(256), *_TOP),
}


def _head(hidden: Array, num_classes: int) -> Classified:
    hidden = hidden.astype(jnp.float32)
    return Classified(Linear(num_classes, name="head")(hidden), hidden)


class ConvClassifier(nn.Module):
    """TripleGAN's convolutional classifiers. Without a key, there is no dropout."""

    plan: Literal["digits", "mnist", "cifar", "faces"] = "cifar"
    """Which layers; docs/etgan.md lists them."""
    width: float = 1.0
    """Multiplies every layer's channel count."""
    slope: float = 0.1
    """Of the leaky ReLU; 0 gives a ReLU."""
    dropout: float = 0.5

    def __post_init__(self) -> None:
        require_range(self, "width", low=0.001)
        require_range(self, "slope", "dropout", low=0, high=1)
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, num_classes: int, key: Key | None) -> Classified:
        require_images(self, x.shape[1:])
        noise, x = ops.Noise(key), to_maps(x)
        for i, block in enumerate(PLANS[self.plan]):
            features = scaled(block.features, self.width)
            x = Linear(features, block.size, padding=block.padding, bias=False, name=f"layer{i}")(x)
            # The activation is monotonic, so it can follow the pooling, on a quarter of the values.
            x = nn.leaky_relu(BatchNorm(block.pool, name=f"norm{i}")(x), self.slope)
            x = noise.dropout(x, self.dropout if block.pool else 0)
        return _head(global_mean(x), num_classes)


class MlpClassifier(nn.Module):
    """A perceptron on flattened inputs. Without a key, there is no dropout."""

    hidden: tuple[int, ...] = (128, 128)
    width: float = 1.0
    """Multiplies every hidden layer's size."""
    slope: float = 0.1
    """Of the leaky ReLU; 0 gives a ReLU."""
    dropout: float = 0.0
    batch_norm: bool = True

    def __post_init__(self) -> None:
        require_range(self, "width", low=0.001)
        require_range(self, "slope", "dropout", low=0, high=1)
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, num_classes: int, key: Key | None) -> Classified:
        noise, x = ops.Noise(key), x.reshape(len(x), -1)
        for i, features in enumerate(self.hidden):
            x = Linear(scaled(features, self.width), bias=not self.batch_norm, name=f"layer{i}")(x)
            x = BatchNorm(name=f"norm{i}")(x) if self.batch_norm else x
            x = noise.dropout(nn.leaky_relu(x, self.slope), self.dropout)
        return _head(x, num_classes)
