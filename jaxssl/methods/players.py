"""What every player of a game has: weights, an optimiser, an average and a weighted loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxssl.errors import require_range
from jaxssl.types import Metrics

Params = Any
Scalar = Float[Array, ""]


class Player(NamedTuple):
    """A network in training."""

    params: Params
    optimiser: Any


class Averaged(NamedTuple):
    """Averaged weights, and the batch statistics that belong to them."""

    params: Params
    statistics: Any


@dataclass(frozen=True, kw_only=True)
class Adam:
    """Adam, at a rate that is constant and then falls linearly to zero."""

    rate: float
    beta1: float = 0.9
    beta2: float = 0.999
    decay_from: float = 1.0
    """The fraction of the run at which the rate starts to fall; 1 keeps it constant."""

    def __post_init__(self) -> None:
        require_range(self, "rate", low=0)
        require_range(self, "beta1", "beta2", low=0, high=1)
        require_range(self, "decay_from", low=0, high=1, closed=True)

    def init(self, params: Params) -> Player:
        """A player that has not moved yet."""
        return Player(params, optax.scale_by_adam().init(params))

    def update(self, player: Player, gradient: Params, progress: Scalar) -> Player:
        """Take one step against `gradient`."""
        adam = optax.scale_by_adam(self.beta1, self.beta2)
        direction, optimiser = adam.update(gradient, player.optimiser)
        rate = self.rate * ramp(1 - progress, 1 - self.decay_from)
        return Player(optax.tree.add_scale(player.params, -rate, direction), optimiser)


def count_parameters(state: Any) -> int:
    """The number of weights of all the players in a state."""
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, Player))
    params = [node.params for node in nodes if isinstance(node, Player)]
    return sum(leaf.size for leaf in jax.tree.leaves(params))


def ramp(progress: Scalar, length: float) -> Scalar | float:
    """Rise linearly from 0 to 1 while `progress` goes from 0 to `length`."""
    return jnp.minimum(progress / length, 1) if length else 1.0


def average(averaged: Averaged, player: Player, *, decay: float) -> Averaged:
    """Update a moving average. Early on it spans the last tenth of the steps taken so far."""
    steps = player.optimiser.count
    rate = jnp.maximum(1 - decay, 10 / (steps + 9))
    return averaged._replace(params=optax.incremental_update(player.params, averaged.params, rate))


class Objective:
    """A weighted sum of named terms. A term of weight zero is neither computed nor logged."""

    def __init__(self, player: str, weights: object) -> None:
        self._player, self._weights = player, weights
        self.total: Scalar = jnp.zeros(())
        self.metrics: Metrics = {}

    def add(self, name: str, term: Callable[[], Scalar], scale: Scalar | float = 1.0) -> None:
        """Add `term()` at the weight called `name`, times `scale`. The log has it unweighted."""
        if weight := getattr(self._weights, name):
            value = term()
            self.total += weight * scale * value
            self.metrics[f"{self._player}/{name}"] = value

    def result(self) -> tuple[Scalar, Metrics]:
        """The loss, and the metrics of its terms and of itself."""
        return self.total, jax.lax.stop_gradient(
            self.metrics | {f"{self._player}/loss": self.total}
        )
