"""A linear softmax classifier that is trained within one compiled call."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxssl.errors import require_range
from jaxssl.losses.classification import cross_entropy
from jaxssl.methods.optimisers import Adam
from jaxssl.methods.players import Player
from jaxssl.types import Key


class LinearMap(NamedTuple):
    """From features to logits."""

    kernel: Float[Array, "features classes"]
    bias: Float[Array, " classes"]

    def __call__(self, x: Float[Array, "n features"]) -> Float[Array, "n classes"]:
        return x @ self.kernel + self.bias


def untrained(features: int, classes: int) -> LinearMap:
    """It holds every class equally likely."""
    return LinearMap(jnp.zeros((features, classes)), jnp.zeros(classes))


@dataclass(frozen=True, kw_only=True)
class SoftmaxTraining:
    """Every class that has examples is drawn equally often."""

    steps: int = 300
    batch: int = 256
    optimiser: Adam = Adam(rate=0.01, decay_from=0.0)
    """It works on centred features of mean length 1, so its rate suits any features."""

    def __post_init__(self) -> None:
        require_range(self, "steps", "batch", low=1)

    def fit(
        self, key: Key, x: Float[Array, "n features"], y: Int[Array, " n"], classes: int
    ) -> LinearMap:
        """The classifier of `x` as it is given."""
        centre, unit = x.mean(axis=0), jax.lax.rsqrt(x.var(axis=0).sum() + 1e-12)
        chances = 1 / jnp.bincount(y, length=classes)[y]
        picks = jax.random.choice(key, len(x), (self.steps, self.batch), p=chances)

        def step(i: Array, player: Player) -> Player:
            inputs, labels = (x[picks[i]] - centre) * unit, y[picks[i]]
            gradient = jax.grad(lambda f: cross_entropy(f(inputs), labels).mean())(player.params)
            return self.optimiser.update(player, gradient, i / self.steps)

        start = self.optimiser.init(untrained(x.shape[1], classes))
        kernel, bias = jax.lax.fori_loop(0, self.steps, step, start).params
        return LinearMap(kernel * unit, bias - centre @ kernel * unit)
