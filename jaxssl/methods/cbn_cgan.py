"""CBN-CGAN (Wang et al.): a fully labelled conditional GAN whose discriminator classifies.

As published, D is given the true label and then asked for it. Here the class head is trained and
used on a pass with the label "unknown", and only the real-or-fake head sees a true label.
"""

from dataclasses import dataclass
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int

from jaxssl.errors import require_range
from jaxssl.losses.adversarial import Scores, as_fake, as_real
from jaxssl.losses.classification import cross_entropy
from jaxssl.methods.base import GeneratorKind, Method
from jaxssl.methods.committee import STATISTICS_EXAMPLES
from jaxssl.methods.generation import Generated, Generation
from jaxssl.methods.optimisers import Adam
from jaxssl.methods.players import Objective, Params, Player, Scalar, TermWeights, average
from jaxssl.nets.conditional import Norm
from jaxssl.nets.passes import initial, measure, run
from jaxssl.types import Batch, BatchSizes, Embedded, Examples, Key, Metrics, Setup, Stream

_NORMS: dict[str, Norm] = {"cbn": "within_class", "cbn-batch": "conditional"}


@dataclass(frozen=True, kw_only=True)
class CbnWeights(TermWeights):
    """The weight of every loss term. Zero removes a term and its computation."""

    labelled: float = 1.0
    """D: real examples belong to their class."""
    generated: float = 1.0
    """D: generated examples belong to class K + 1."""
    real: float = 1.0
    """D: real pairs are real."""
    fake: float = 1.0
    """D: generated pairs are not."""
    fool: float = 1.0
    """G: generated pairs should seem real."""
    semantic: float = 1.0
    """G: a generated example should get the class that was asked for."""


class State(struct.PyTreeNode):
    """The joint state. The plain CNN has no generator."""

    setup: Setup = struct.field(pytree_node=False)
    generator: Any
    discriminator: Player


@dataclass(frozen=True, kw_only=True)
class CbnCgan:
    """D has logits for the K classes, then for the class "generated", then for "real"."""

    generator: nn.Module
    discriminator: nn.Module
    variant: Literal["cbn", "cbn-batch", "cgan", "dcgan", "cnn"] = "cbn"
    """cbn takes statistics within each class, and cbn-batch over the batch. The baselines have
    plain batch norm; dcgan also has no label as input, and cnn also no generator."""
    weights: CbnWeights = CbnWeights()
    generator_optimiser: Adam = Adam(rate=2e-4, beta1=0.5, weight_decay=5e-4)
    discriminator_optimiser: Adam = Adam(rate=2e-4, beta1=0.5, weight_decay=5e-4)
    latent_size: int = 100
    average_decay: float = 0.999
    """Of the averaged weights, which predict and sample."""

    def __post_init__(self) -> None:
        require_range(self, "latent_size", low=1)
        require_range(self, "average_decay", low=0, high=1)

    def name(self) -> str:
        return "cbn_cgan" if self.variant in _NORMS else self.variant

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        return {"labelled": Stream("labelled", sizes.labelled)}

    def reference_size(self) -> int:
        return STATISTICS_EXAMPLES

    def phases(self) -> dict[float, Method]:
        return {0.0: self}

    def init(self, key: Key, setup: Setup, reference: Examples) -> State:
        (g_key, d_key), generator = jax.random.split(key), None
        if self.variant != "cnn":
            generator = self._generation(setup).start(g_key, self.generator_optimiser)
        params, statistics = initial(self.discriminator, d_key, *self._inputs(setup, reference.x))
        discriminator = self.discriminator_optimiser.init(params).with_statistics(statistics)
        return State(setup, generator, discriminator)

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        """D, then G against the updated D."""
        if self.variant == "cnn":
            return self.update_discriminator(state, batch["labelled"], None, progress)
        (z_key, label_key), generation = jax.random.split(key), self._generation(state.setup)
        generated = generation.batch(z_key, state.generator, generation.labels(label_key))
        state, d_metrics = self.update_discriminator(state, batch["labelled"], generated, progress)
        state, g_metrics = self.update_generator(state, generated, progress)
        return state, d_metrics | g_metrics

    def update_discriminator(
        self, state: State, real: Examples, generated: Generated | None, progress: Scalar
    ) -> tuple[State, Metrics]:
        """Both heads, on real and on generated examples."""

        def loss(params: Params) -> tuple[Scalar, Metrics]:
            objective = Objective("d", self.weights)
            logits, score = self._heads(state.setup, params, real.views[0], real.y)
            objective.add("labelled", cross_entropy(logits, real.y).mean)
            if generated is not None:
                objective.add("real", as_real(score).mean)
                logits, score = self._heads(state.setup, params, generated.x, generated.y)
                last_class = jnp.full_like(generated.y, state.setup.num_classes)
                objective.add("generated", cross_entropy(logits, last_class).mean)
                objective.add("fake", as_fake(score).mean)
            return objective.result()

        (_, metrics), gradient = jax.value_and_grad(loss, has_aux=True)(state.discriminator.params)
        player = self.discriminator_optimiser.update(state.discriminator, gradient, progress)
        return state.replace(discriminator=average(player, decay=self.average_decay)), metrics

    def update_generator(
        self, state: State, generated: Generated, progress: Scalar
    ) -> tuple[State, Metrics]:
        """G seeks the class that it was asked for. Read literally, the paper has it seek K + 1."""

        def loss(x: Array) -> tuple[Scalar, Metrics]:
            logits, score = self._heads(state.setup, state.discriminator.params, x, generated.y)
            objective = Objective("g", self.weights)
            objective.add("fool", as_real(score).mean)
            if self._conditional():
                objective.add("semantic", cross_entropy(logits, generated.y).mean)
            return objective.result()

        metrics, gradient = generated.gradient(loss)
        player = self.generator_optimiser.update(state.generator, gradient, progress)
        return state.replace(generator=average(player, decay=self.average_decay)), metrics

    def finish(self, key: Key, state: State, reference: Examples) -> State:
        x, labels, *rest = self._inputs(state.setup, reference.x)
        params = state.discriminator.averaged.params
        statistics = measure(self.discriminator, params, (x, labels), *rest)
        return state.replace(
            generator=state.generator
            and self._generation(state.setup).measured(key, state.generator),
            discriminator=state.discriminator.with_statistics(statistics),
        )

    def predict(self, state: State, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        return self.embed(state, x).probabilities

    def embed(self, state: State, x: Float[Array, "n ..."]) -> Embedded:
        (params, statistics), inputs = state.discriminator.averaged, self._inputs(state.setup, x)
        logits, features = run(self.discriminator, params, *inputs, statistics=statistics)
        logits = jax.lax.slice_in_dim(logits, 0, state.setup.num_classes, axis=1)
        return Embedded(jax.nn.softmax(logits), features)

    def generator_kind(self) -> GeneratorKind:
        if self.variant == "cnn":
            return None
        return "conditional" if self._conditional() else "unconditional"

    def sample(self, state: State, z: Array, labels: Int[Array, " n"]) -> Float[Array, "n ..."]:
        return self._generation(state.setup).sample(state.generator, z, labels)

    def _heads(self, setup: Setup, params: Params, x: Array, y: Array) -> tuple[Array, Scores]:
        """The K + 1 class logits, from a pass without `y`, and the real-or-fake logit.

        The second is for no more pairs than a generated batch has.
        """
        blind = told = run(self.discriminator, params, *self._inputs(setup, x)).logits
        pairs = slice(setup.batch.generated)
        if self._conditional():
            told = run(self.discriminator, params, *self._inputs(setup, x[pairs], y[pairs])).logits
        return blind[:, :-1], told[pairs, -1]

    def _inputs(self, setup: Setup, x: Array, y: Array | None = None) -> tuple[Any, ...]:
        """D's arguments. Without `y`, every label is "unknown", which comes after the classes."""
        y = jnp.full(x.shape[0], setup.num_classes) if y is None else y
        labels = jax.nn.one_hot(y, setup.num_classes + 1) if self._conditional() else None
        return x.astype(setup.dtype), labels, setup.num_classes + 2, self._norm()

    def _conditional(self) -> bool:
        return self.variant not in ("dcgan", "cnn")

    def _norm(self) -> Norm:
        return _NORMS.get(self.variant, "plain")

    def _generation(self, setup: Setup) -> Generation:
        conditional, options = self._conditional(), (self._norm(),)
        return Generation(self.generator, setup, self.latent_size, conditional, options)
