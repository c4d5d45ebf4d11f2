"""Discriminators that are classifiers: they take no label and return logits and features."""

from typing import Literal, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array

from jaxssl import ops
from jaxssl.errors import require_range
from jaxssl.nets.classifiers import Classified, class_head
from jaxssl.nets.discriminators import MlpDiscriminator
from jaxssl.nets.layers import (
    BatchNorm,
    Linear,
    Network,
    flatten,
    global_mean,
    require_images,
    to_maps,
)
from jaxssl.ops import Padding
from jaxssl.types import Key

# Improved GAN fixes each layer's gain from the data, to give it unit variance at the start. These
# are the first and the later layers' values for MNIST under the paper's noise.
_GAINS = 2.5, 1.3


class NoisyClassifier(MlpDiscriminator):
    """Improved GAN's perceptron: the layers of `MlpDiscriminator` under a class head."""

    @nn.compact
    def __call__(self, x: Array, num_classes: int, key: Key | None) -> Classified:  # type: ignore[override]
        features, noisy = (a.astype(jnp.float32) for a in self.trunk(x, None, key, _GAINS))
        return Classified(Linear(num_classes, weight_norm=True, name="head")(noisy), features)


class _Layer(NamedTuple):
    features: int
    size: int = 3
    stride: int = 1
    padding: Padding = "SAME"


def _stage(features: int) -> tuple[_Layer, ...]:
    return _Layer(features), _Layer(features), _Layer(features, stride=2)


_PLANS = {
    "salimans": (*_stage(96), *_stage(192), _Layer(192, padding="VALID"), *[_Layer(192, 1)] * 2),
    "tutorial": (
        _Layer(64, 5, 2),
        _Layer(128, 3, 2),
        _Layer(256, 3, 1, "VALID"),
        _Layer(256, 3, 2, "VALID"),
    ),
    "cotraining": tuple(_Layer(features, stride=2) for features in (16, 32, 64, 128)),
}


class StridedClassifier(Network):
    """Convolutions that shrink the map by strides, with leaky ReLUs."""

    plan: Literal["salimans", "tutorial", "cotraining"] = "salimans"
    """Which layers; the method's page in docs/ lists them."""
    batch_norm: bool = False
    """On every layer but the first. Otherwise they are weight-normalised."""
    input_dropout: float = 0.2
    dropout: float = 0.5
    """After each strided layer."""
    all_features: bool = False
    """Whether the features join every hidden layer, or are the last alone."""

    def __post_init__(self) -> None:
        require_range(self, "input_dropout", "dropout", low=0, high=1)
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, num_classes: int, key: Key | None) -> Classified:
        require_images(self, x.shape[1:])
        noise, hidden = ops.Noise(key), []
        x = noise.dropout(to_maps(2 * x - 1), self.input_dropout)
        for i, (channels, size, stride, padding) in enumerate(_PLANS[self.plan]):
            normed = self.batch_norm and i > 0
            x = Linear(
                self.scaled(channels),
                size,
                stride,
                padding,
                bias=not normed,
                weight_norm=not self.batch_norm,
                name=f"layer{i}",
            )(x)
            hidden.append(nn.leaky_relu(BatchNorm(name=f"norm{i}")(x) if normed else x, 0.2))
            x = noise.dropout(hidden[-1], self.dropout if stride == 2 else 0)
        pool = global_mean if self.plan == "salimans" else flatten
        features = jnp.hstack(list(map(flatten, hidden))) if self.all_features else pool(hidden[-1])
        return Classified(class_head(pool(x), num_classes).logits, features.astype(jnp.float32))
