"""What every player of a game has: weights, an average and a weighted loss."""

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


class Averaged(NamedTuple):
    """Averaged weights, and the batch statistics that belong to them."""

    params: Params
    statistics: Any


class Player(NamedTuple):
    """A network in training. One that predicts or samples does so from its `averaged` weights."""

    params: Params
    optimiser: Any  # It has the `count` of steps taken.
    averaged: Any = None

    def with_statistics(self, statistics: Any) -> "Player":
        """The same player, with these batch statistics for its averaged weights."""
        params = self.params if self.averaged is None else self.averaged.params
        return self._replace(averaged=Averaged(params, statistics))


def count_parameters(state: Any) -> int:
    """The number of weights of all the players in a state."""
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, Player))
    params = [node.params for node in nodes if isinstance(node, Player)]
    return sum(leaf.size for leaf in jax.tree.leaves(params))


def ramp(progress: Scalar, length: float) -> Scalar | float:
    """Rise linearly from 0 to 1 while `progress` goes from 0 to `length`."""
    return jnp.minimum(progress / length, 1) if length else 1.0


def average(player: Player, *, decay: float) -> Player:
    """Update the moving average. Early on it spans the last tenth of the steps taken so far."""
    rate = jnp.maximum(1 - decay, 10 / (player.optimiser.count + 9))
    params = optax.incremental_update(player.params, player.averaged.params, rate)
    return player._replace(averaged=player.averaged._replace(params=params))


@dataclass(frozen=True, kw_only=True)
class TermWeights:
    """A method subclasses this with a field for each loss term."""

    def __post_init__(self) -> None:
        require_range(self, *vars(self), low=0)


class Objective:
    """A weighted sum of named terms. A term of weight zero is neither computed nor logged."""

    def __init__(self, player: str, weights: TermWeights) -> None:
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
