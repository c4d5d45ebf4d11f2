"""Optimisers, as settings. Their schedules are fractions of the run."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from jaxssl.errors import require_range
from jaxssl.methods.players import Params, Player, Scalar, ramp


@runtime_checkable  # The flag parser needs this to see which one a config has.
class Optimiser(Protocol):
    """What a method asks of an optimiser."""

    def init(self, params: Params) -> Player:
        """A player that has not moved yet."""

    def update(self, player: Player, gradient: Params, progress: Scalar) -> Player:
        """Take one step against `gradient`, `progress` of the way through the run."""


def _with_l2(gradient: Params, player: Player, weight_decay: float) -> Params:
    return optax.tree.add_scale(gradient, weight_decay, player.params) if weight_decay else gradient


@dataclass(frozen=True, kw_only=True)
class Adam:
    """Adam, at a rate that is constant and then falls."""

    rate: float
    beta1: float = 0.9
    beta2: float = 0.999
    decay_from: float = 1.0
    """The fraction of the run from which the rate falls linearly to zero; 1 keeps it constant."""
    tenth_from: float = 1.0
    """The fraction of the run from which the rate is divided by 10."""
    weight_decay: float = 0.0
    """An L2 penalty: this times the weights is added to the gradient."""

    def __post_init__(self) -> None:
        require_range(self, "rate", "weight_decay", low=0)
        require_range(self, "beta1", "beta2", low=0, high=1)
        require_range(self, "decay_from", "tenth_from", low=0, high=1, closed=True)

    def init(self, params: Params) -> Player:
        return Player(params, optax.scale_by_adam().init(params))

    def update(self, player: Player, gradient: Params, progress: Scalar) -> Player:
        adam = optax.scale_by_adam(self.beta1, self.beta2)
        gradient = _with_l2(gradient, player, self.weight_decay)
        direction, optimiser = adam.update(gradient, player.optimiser)
        rate = self.rate * ramp(1 - progress, 1 - self.decay_from)
        rate *= jnp.where(progress < self.tenth_from, 1, 0.1)
        params = optax.tree.add_scale(player.params, -rate, direction)
        return player._replace(params=params, optimiser=optimiser)


class _Velocity(NamedTuple):
    count: Array  # type: ignore[assignment]  # Named as in optax's states.
    trace: optax.OptState


@dataclass(frozen=True, kw_only=True)
class Sgd:
    """Nesterov momentum under FixMatch's schedule: the rate times cos(7 pi progress / 16)."""

    rate: float
    momentum: float = 0.9
    weight_decay: float = 0.0
    """An L2 penalty: this times the weights is added to the gradient."""

    def __post_init__(self) -> None:
        require_range(self, "rate", "weight_decay", low=0)
        require_range(self, "momentum", low=0, high=1)

    def init(self, params: Params) -> Player:
        return Player(params, _Velocity(jnp.int32(0), optax.trace(self.momentum).init(params)))

    def update(self, player: Player, gradient: Params, progress: Scalar) -> Player:
        count, trace = player.optimiser
        gradient = _with_l2(gradient, player, self.weight_decay)
        direction, trace = optax.trace(self.momentum, nesterov=True).update(gradient, trace)
        rate = self.rate * jnp.cos(7 * jnp.pi * progress / 16)
        params = optax.tree.add_scale(player.params, -rate, direction)
        return player._replace(params=params, optimiser=_Velocity(count + 1, trace))


@dataclass(frozen=True, kw_only=True)
class Muon:
    """Orthogonalised momentum (Jordan et al. 2024) for convolutions, and Adam for the rest."""

    rate: float
    momentum: float = 0.9
    weight_decay: float = 0.0
    """Decoupled: each step shrinks the kernels by this times the rate."""
    iterations: int = 3
    """Of Newton and Schulz. Each is three products of the kernel's size."""
    adam_rate: float = 3e-3
    decay_from: float = 0.0
    """The fraction of the run from which both rates fall linearly to zero."""

    def __post_init__(self) -> None:
        require_range(self, "rate", "weight_decay", "adam_rate", low=0)
        require_range(self, "momentum", "decay_from", low=0, high=1)
        require_range(self, "iterations", low=1)

    def init(self, params: Params) -> Player:
        return Player(params, _Velocity(jnp.int32(0), self._transformation().init(params)))

    def update(self, player: Player, gradient: Params, progress: Scalar) -> Player:
        count, moments = player.optimiser
        change, moments = self._transformation().update(gradient, moments, player.params)
        params = optax.tree.add_scale(
            player.params, ramp(1 - progress, 1 - self.decay_from), change
        )
        return player._replace(params=params, optimiser=_Velocity(count + 1, moments))

    def _transformation(self) -> optax.GradientTransformation:
        as_matrix = optax.contrib.MuonDimensionNumbers((0, 1, 2), 3)
        return optax.contrib.muon(
            self.rate,
            ns_steps=self.iterations,
            beta=self.momentum,
            weight_decay=self.weight_decay,
            adam_learning_rate=self.adam_rate,
            muon_weight_dimension_numbers=lambda params: jax.tree.map(
                lambda x: as_matrix if x.ndim == 4 else None, params
            ),
        )
