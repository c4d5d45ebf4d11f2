"""Passes of several classifiers that share one architecture.

They run one after another: on a CPU, `vmap` over weights makes slow grouped convolutions.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl import ops
from jaxssl.data.whitening import Whitening
from jaxssl.losses.classification import consensus
from jaxssl.losses.vat import adversarial_direction
from jaxssl.methods.players import Averaged, Params
from jaxssl.nets.passes import Recording, measure, record, replay, run
from jaxssl.types import Key, Setup

Logits = Float[Array, "members n classes"]


class Seen(NamedTuple):
    """One member's pass over its view of a batch."""

    key: Key  # Of its dropout.
    x: Array  # Whitened.
    recording: Recording


class Committee(NamedTuple):
    """Every `params` is a list with each member's weights."""

    network: nn.Module
    setup: Setup
    whitening: Whitening | None

    def classify(self, key: Key, params: Params, x: Array) -> tuple[Logits, Array]:
        """Every member's logits, and the first one's features."""
        x, members = self._whiten(x), zip(jax.random.split(key, len(params)), params, strict=True)
        outputs = [run(self.network, p, *self._inputs(x, key)) for key, p in members]
        return jnp.stack([output.logits for output in outputs]), outputs[0].features

    def observe(self, key: Key, params: Params, views: Array) -> tuple[Logits, list[Seen]]:
        """Every member's logits on its own view, and the passes, for `perturbed`."""
        logits, passes = [], []
        keys = jax.random.split(key, len(params))
        for dropout_key, p, x in zip(keys, params, self._whiten(views), strict=True):
            output, recording = record(self.network, p, *self._inputs(x, dropout_key))
            logits.append(output.logits)
            passes.append(Seen(dropout_key, x, recording))
        return jnp.stack(logits), passes

    def perturbed(
        self, key: Key, params: Params, passes: list[Seen], *, radius: float, iterations: int
    ) -> Logits:
        """The logits of `passes`, under the same dropout, after VAT's perturbation."""
        noise = ops.Noise(key)

        def member(params: Params, seen: Seen) -> Array:
            def logits_of(x: Array) -> Array:
                inputs = self._inputs(x, seen.key)
                return replay(self.network, params, seen.recording, *inputs).logits

            start = noise.gaussian(jnp.zeros_like(seen.x), 1)
            direction = adversarial_direction(logits_of, seen.x, start, iterations=iterations)
            moved = seen.x + radius * direction
            return run(self.network, params, *self._inputs(moved, seen.key)).logits

        return jnp.stack(list(map(member, params, passes)))

    def measured(self, averaged: Averaged, x: Array) -> Averaged:
        """The averaged weights with their batch statistics on `x`, without dropout."""
        x, *rest = self._inputs(self._whiten(x), None)
        statistics = [measure(self.network, p, (x,), *rest) for p in averaged.params]
        return Averaged(averaged.params, statistics)

    def predict(self, averaged: Averaged, x: Array) -> Float[Array, "n classes"]:
        """The members' mean probabilities."""
        inputs, members = self._inputs(self._whiten(x), None), zip(*averaged, strict=True)
        logits = [run(self.network, p, *inputs, statistics=fixed).logits for p, fixed in members]
        return jnp.exp(consensus(jnp.stack(logits)))

    def _whiten(self, x: Array) -> Array:
        if self.whitening is None:
            return x
        return self.whitening(x.reshape(-1, *self.setup.shape)).reshape(x.shape)

    def _inputs(self, x: Array, key: Key | None) -> tuple[Any, ...]:
        return x.astype(self.setup.dtype), self.setup.num_classes, key
