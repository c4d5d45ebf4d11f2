"""Passes of one classifier, or of several that share an architecture.

They run one after another: on a CPU, `vmap` over weights makes slow grouped convolutions.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl import ops
from jaxssl.data.whitening import Whitening, fit_whitening
from jaxssl.losses.classification import consensus
from jaxssl.losses.vat import adversarial_direction
from jaxssl.methods.optimisers import Optimiser
from jaxssl.methods.players import Params, Player
from jaxssl.nets.classifiers import Classified
from jaxssl.nets.passes import Recording, initial, measure, record, replay, run
from jaxssl.types import Embedded, Examples, Key, Setup

Logits = Float[Array, "members n classes"]
STATISTICS_EXAMPLES, _WHITENING_EXAMPLES = 512, 20_000


def examples_needed(*, whiten: bool) -> int:
    """The reference size of a method whose committee may whiten its inputs."""
    return _WHITENING_EXAMPLES if whiten else STATISTICS_EXAMPLES


def whitening_of(reference: Examples, *, whiten: bool) -> Whitening | None:
    """What a committee's inputs go through, if anything."""
    return fit_whitening(reference.x) if whiten else None


class Seen(NamedTuple):
    """One member's pass over its view of a batch."""

    key: Key  # Of its dropout.
    x: Array  # Whitened.
    recording: Recording


class Committee(NamedTuple):
    """Every `params` is a list with each member's weights."""

    network: nn.Module
    setup: Setup
    whitening: Whitening | None = None
    extra_logits: int = 0  # After those of the classes, such as one for "real".

    def start(self, keys: Sequence[Key], optimiser: Optimiser) -> Player:
        """A member for each key, as one player."""
        inputs = self._inputs(jnp.zeros((2, *self.setup.shape)), None)
        members = [initial(self.network, key, *inputs) for key in keys]
        params, statistics = map(list, zip(*members, strict=True))
        return optimiser.init(params).with_statistics(statistics)

    def member(self, key: Key | None, params: Params, x: Array) -> Classified:
        """One member's output. Here alone, `params` is that member's."""
        return run(self.network, params, *self._inputs(self._whiten(x), key))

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

        def shaken(params: Params, seen: Seen) -> Array:
            def logits_of(x: Array) -> Array:
                inputs = self._inputs(x, seen.key)
                return replay(self.network, params, seen.recording, *inputs).logits

            start = noise.gaussian(jnp.zeros_like(seen.x), 1)
            direction = adversarial_direction(logits_of, seen.x, start, iterations=iterations)
            moved = seen.x + radius * direction
            return run(self.network, params, *self._inputs(moved, seen.key)).logits

        return jnp.stack(list(map(shaken, params, passes)))

    def measured(self, player: Player, reference: Examples) -> Player:
        """Give the averaged weights their batch statistics, without dropout or augmentation."""
        x, *rest = self._inputs(self._whiten(reference.x[:STATISTICS_EXAMPLES]), None)
        members = player.averaged.params
        return player.with_statistics([measure(self.network, p, (x,), *rest) for p in members])

    def embed(self, player: Player, x: Array) -> Embedded:
        """The averaged members' mean probabilities, and the first one's features."""
        inputs, members = self._inputs(self._whiten(x), None), zip(*player.averaged, strict=True)
        outputs = [run(self.network, p, *inputs, statistics=fixed) for p, fixed in members]
        logits = jnp.stack([output.logits for output in outputs])
        logits = jax.lax.slice_in_dim(logits, 0, self.setup.num_classes, axis=2)
        return Embedded(jnp.exp(consensus(logits)), outputs[0].features)

    def _whiten(self, x: Array) -> Array:
        if self.whitening is None:
            return x
        return self.whitening(x.reshape(-1, *self.setup.shape)).reshape(x.shape)

    def _inputs(self, x: Array, key: Key | None) -> tuple[Any, ...]:
        return x.astype(self.setup.dtype), self.setup.num_classes + self.extra_logits, key
