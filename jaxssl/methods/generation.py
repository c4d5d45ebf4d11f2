"""Passes of a generator."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxssl import ops
from jaxssl.methods.committee import STATISTICS_EXAMPLES
from jaxssl.methods.optimisers import Optimiser
from jaxssl.methods.players import Params, Player, Scalar
from jaxssl.nets.passes import initial, measure, run
from jaxssl.types import Key, Metrics, Setup


def latent(key: Key, count: int, size: int) -> Float[Array, "count size"]:
    """The noise that generators take."""
    return ops.Noise(key).uniform((count, size), -1, 1)


class Generated(NamedTuple):
    """A step's generated batch. It serves every player, and keeps its pullback for G."""

    x: Float[Array, "n ..."]
    y: Int[Array, " n"]  # The labels that G was asked for, if it is conditional.
    pullback: Callable[[Array], tuple[Params]]

    def gradient(self, loss: Callable[[Array], tuple[Scalar, Metrics]]) -> tuple[Metrics, Params]:
        """The metrics of a loss on the batch, and its gradient for G's weights."""
        (_, metrics), by_example = jax.value_and_grad(loss, has_aux=True)(self.x)
        return metrics, self.pullback(by_example)[0]


class Generation(NamedTuple):
    """A generator, with what it must know of its run."""

    network: nn.Module
    setup: Setup
    latent_size: int
    conditional: bool = True
    options: tuple[Any, ...] = ()  # Further arguments of the network.

    def start(self, key: Key, optimiser: Optimiser) -> Player:
        """The generator before its first step."""
        rows = self._rows(jnp.zeros((2, self.latent_size)), jnp.zeros(2, jnp.int32))
        params, statistics = initial(self.network, key, *rows, self.setup.shape, *self.options)
        return optimiser.init(params).with_statistics(statistics)

    def labels(self, key: Key, most_classes: int | None = None) -> Int[Array, " generated"]:
        """For a training batch: shared equally among all classes, or a random `most_classes`."""
        classes = jax.random.permutation(key, self.setup.num_classes)[:most_classes]
        return jnp.resize(classes, (self.setup.batch.generated,))

    def batch(self, key: Key, player: Player, labels: Array | None = None) -> Generated:
        """A training batch. Only a conditional generator needs labels."""
        z = latent(key, self.setup.batch.generated, self.latent_size)
        y = jnp.zeros(len(z), jnp.int32) if labels is None else labels
        x, pullback = jax.vjp(lambda params: self._run(params, None, z, y), player.params)
        return Generated(x, y, pullback)

    def measured(self, key: Key, player: Player) -> Player:
        """Give the averaged weights their batch statistics."""
        z = latent(key, STATISTICS_EXAMPLES, self.latent_size)
        rows = self._rows(z, jnp.arange(len(z)) % self.setup.num_classes)
        return player.with_statistics(
            measure(self.network, player.averaged.params, rows, self.setup.shape, *self.options)
        )

    def sample(self, player: Player, z: Array, y: Array) -> Float[Array, "n ..."]:
        """Draw from the averaged weights."""
        return self._run(player.averaged.params, player.averaged.statistics, z, y)

    def _run(self, params: Params, statistics: Any, z: Array, y: Array) -> Array:
        inputs = *self._rows(z, y), self.setup.shape, *self.options
        return run(self.network, params, *inputs, statistics=statistics)

    def _rows(self, z: Array, y: Array) -> tuple[Array, Array | None]:
        labels = jax.nn.one_hot(y, self.setup.num_classes) if self.conditional else None
        return z.astype(self.setup.dtype), labels
