"""Classifiers. Each returns float32 logits and its last hidden layer."""

from functools import partial
from itertools import product
from typing import Literal, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl import ops
from jaxssl.errors import UserError, require_range
from jaxssl.nets.layers import BatchNorm, Linear, Network, global_mean, require_images, to_maps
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
    stride: int = 1


def _stage(features: int) -> tuple[Block, ...]:
    return Block(features), Block(features), Block(features, pool=True)


_TOP = Block(512, padding="VALID"), Block(256, 1), Block(128, 1)
_QUICK = Block(32, pool=True), Block(64, pool=True), Block(128), Block(128, pool=True), Block(256)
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
    "quick": _QUICK,
    "deeper": (*_QUICK, Block(256)),
    "strided": (
        Block(32, 5, stride=2),
        Block(32, pool=True),
        Block(64),
        Block(64, pool=True),
        Block(128),
    ),
    "faces": (*_stage(32), *_stage(128), *_stage(256), *_TOP),
}


def _starts_a_run(blocks: tuple[Block, ...]) -> bool:
    """Whether two or more plain 3x3 layers lead up to the next pooling. Tiles suit those."""
    length = next((i + 1 for i, block in enumerate(blocks) if block.pool), 0)
    return length > 1 and all(b == Block(b.features, pool=b.pool) for b in blocks[:length])


def class_head(hidden: Array, num_classes: int) -> Classified:
    """A dense layer in float32 on the last hidden one."""
    hidden = hidden.astype(jnp.float32)
    return Classified(Linear(num_classes, name="head")(hidden), hidden)


class ConvClassifier(Network):
    """A plain stack of convolutions, such as TripleGAN's. Without a key, there is no dropout."""

    plan: Literal["digits", "mnist", "cifar", "faces", "quick", "deeper", "strided"] = "cifar"
    """Which layers; docs/etgan.md lists them."""
    slope: float = 0.1
    """Of the leaky ReLU; 0 gives a ReLU."""
    dropout: float = 0.5
    identity: bool = False
    """Whether layers after the first start by passing their input on. It suits short runs."""

    def __post_init__(self) -> None:
        require_range(self, "slope", "dropout", low=0, high=1)
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, num_classes: int, key: Key | None) -> Classified:
        require_images(self, x.shape[1:])
        noise, x, blocks = ops.Noise(key), to_maps(x), PLANS[self.plan]
        grid = ops.WHOLE
        for i, block in enumerate(blocks):
            if grid == ops.WHOLE and _starts_a_run(blocks[i:]):
                grid = ops.grid_for(x)
                x = grid.cut(x)
            window = block.size, block.stride, block.padding
            layer = partial(Linear, bias=False, identity=self.identity and i > 0, name=f"layer{i}")
            x = layer(self.scaled(block.features), *window, grid=grid)(x)
            # The activation is monotonic, so it can follow the pooling, on a quarter of the values.
            x = nn.leaky_relu(BatchNorm(block.pool, name=f"norm{i}")(x), self.slope)
            if block.pool:
                x, grid = noise.dropout(grid.join(x), self.dropout), ops.WHOLE
        return class_head(global_mean(x), num_classes)


class WideResNet(Network):
    """A pre-activation wide residual network (Zagoruyko and Komodakis 2016), without dropout."""

    depth: int = 28
    """6n + 4, for n blocks in each of three stages."""
    widen: int = 2

    def __post_init__(self) -> None:
        require_range(self, "widen", low=1)
        if self.depth < 10 or self.depth % 6 != 4:
            raise UserError(f"WideResNet setting depth is {self.depth}.\nUse 10, 16, 22, 28, ...")
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, num_classes: int, key: Key | None) -> Classified:
        require_images(self, x.shape[1:])
        conv = partial(Linear, bias=False)

        def activated(x: Array, name: str) -> Array:
            return nn.leaky_relu(BatchNorm(name=name)(x), 0.1)

        x = conv(self.scaled(16), 3, name="stem")(to_maps(2 * x - 1))
        for stage, block in product(range(3), range((self.depth - 4) // 6)):
            features = self.scaled(16 * 2**stage * self.widen)
            name, stride = f"{stage}_{block}", 2 if stage and not block else 1
            y = activated(x, f"norm{name}a")
            if stride != 1 or features != x.shape[-1]:
                x = conv(features, 1, stride, name=f"shortcut{name}")(y)
            y = activated(conv(features, 3, stride, name=f"layer{name}a")(y), f"norm{name}b")
            x += conv(features, 3, name=f"layer{name}b")(y)
        return class_head(global_mean(activated(x, "norm")), num_classes)


class MlpClassifier(Network):
    """A perceptron on flattened inputs. Without a key, there is no dropout."""

    hidden: tuple[int, ...] = (128, 128)
    slope: float = 0.1
    """Of the leaky ReLU; 0 gives a ReLU."""
    dropout: float = 0.0
    batch_norm: bool = True

    def __post_init__(self) -> None:
        require_range(self, "slope", "dropout", low=0, high=1)
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, num_classes: int, key: Key | None) -> Classified:
        noise, x = ops.Noise(key), x.reshape(x.shape[0], -1)
        for i, features in enumerate(self.hidden):
            x = Linear(self.scaled(features), bias=not self.batch_norm, name=f"layer{i}")(x)
            x = BatchNorm(name=f"norm{i}")(x) if self.batch_norm else x
            x = noise.dropout(nn.leaky_relu(x, self.slope), self.dropout)
        return class_head(x, num_classes)
