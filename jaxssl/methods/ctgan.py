"""The co-training GAN (Xu et al.): one generator, and two discriminators that teach each other."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int

from jaxssl.errors import require_range
from jaxssl.losses.adversarial import as_fake, as_real
from jaxssl.losses.classification import cross_entropy
from jaxssl.losses.matching import mean_matching
from jaxssl.losses.pseudo_labels import Targets, pseudo_label_loss
from jaxssl.methods.classifying_gan import ClassifyingGAN
from jaxssl.methods.generation import Generated
from jaxssl.methods.optimisers import Adam
from jaxssl.methods.players import Objective, Params, Player, Scalar, TermWeights, average, ramp
from jaxssl.types import (
    UNLABELLED,
    Batch,
    BatchSizes,
    Examples,
    Key,
    Metrics,
    Setup,
    Stream,
)

_BOTH = 0, 1
Table = Int[Array, "2 examples"]  # A label or UNLABELLED, by discriminator and training example.


@dataclass(frozen=True, kw_only=True)
class CoTrainingWeights(TermWeights):
    """The weight of every loss term. Zero removes a term and its computation."""

    labelled: float = 1.0
    """D: cross-entropy on its labelled set, with the examples that the other added to it."""
    previous: float = 1.0
    """D: cross-entropy of an unlabelled example against the label that it gave it last time."""
    real: float = 0.5
    """D: unlabelled examples are real."""
    fake: float = 0.5
    """D: generated examples are not."""
    fool: float = 1.0
    """G: generated examples should seem real."""
    feature: float = 1.0
    """G: the batch means of each D's last hidden layer should match."""


class State(struct.PyTreeNode):
    """The joint state. The discriminators are one player, with a list of weights."""

    setup: Setup = struct.field(pytree_node=False)
    generator: Player
    discriminators: Player
    previous: Table  # The label that each gave at the last visit.
    promoted: Table  # The label that each got from the other.


def draw_enlarged(
    member: int, key: Key, state: State, given: Int[Array, " examples"], size: int
) -> tuple[Array, Array]:
    """A uniform draw from a discriminator's labelled set. A given label outranks a promoted one."""
    labels = jnp.where(given != UNLABELLED, given, state.promoted[member])
    counts = jnp.cumsum(labels != UNLABELLED)
    rows = jnp.searchsorted(counts, jax.random.randint(key, (size,), 0, counts[-1]), side="right")
    return rows, labels[rows]


@dataclass(frozen=True, kw_only=True)
class CoTrainingGAN(ClassifyingGAN):
    """Each discriminator has K class logits and then one for "real"."""

    _PLAYER, _EXTRA_LOGITS = "discriminators", 1

    weights: CoTrainingWeights = CoTrainingWeights()
    generator_optimiser: Adam = Adam(rate=2e-4, beta1=0.5, tenth_from=0.8)
    discriminator_optimiser: Adam = Adam(rate=2e-4, beta1=0.5, tenth_from=0.8)
    threshold: float = 0.95
    """The probability above which an example joins the other's labelled set; 1 adds none."""
    given_share: float = 0.5
    """Of the labelled batch, kept for given labels. The rest comes from the enlarged set."""
    previous_ramp: float = 1.0
    """The fraction of the run over which the weight of previous labels rises from zero."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "given_share", low=0, high=1)
        require_range(self, "threshold", "previous_ramp", low=0, high=1, closed=True)

    def name(self) -> str:
        return "ctgan"

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        given, streams = int(self.given_share * sizes.labelled), {}
        for i in _BOTH:
            if given:
                streams[f"given{i}"] = Stream("labelled", given)
            streams[f"enlarged{i}"] = Stream(partial(draw_enlarged, i), sizes.labelled - given)
            streams[f"unlabelled{i}"] = Stream("all", sizes.unlabelled)
        return streams

    def init(self, key: Key, setup: Setup, reference: Examples) -> State:
        """Both discriminators start from the same weights."""
        g_key, d_key = jax.random.split(key)
        nothing = jnp.full((2, setup.num_examples), UNLABELLED, jnp.int32)
        return State(
            setup=setup,
            generator=self._generation(setup).start(g_key, self.generator_optimiser),
            discriminators=self._committee(setup).start([d_key] * 2, self.discriminator_optimiser),
            previous=nothing,
            promoted=nothing,
        )

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        """Both discriminators and their tables, then G. Losses are means over the two."""
        z_key, d_key, g_key = jax.random.split(key, 3)
        generated = self._generation(state.setup).batch(z_key, state.generator)
        state, d_metrics = self.update_discriminators(d_key, state, batch, generated, progress)
        state, g_metrics = self.update_generator(g_key, state, batch, generated, progress)
        promoted = {"share/promoted": (state.promoted != UNLABELLED).mean()}
        return state, d_metrics | g_metrics | promoted

    def update_discriminators(
        self, key: Key, state: State, batch: Batch, generated: Generated, progress: Scalar
    ) -> tuple[State, Metrics]:
        """Generated examples are a pass of their own, to stay out of the real statistics."""
        keys, committee = jax.random.split(key, (2, 2)), self._committee(state.setup)
        rows = jnp.stack([batch[f"unlabelled{i}"].row for i in _BOTH])
        previous = jnp.take_along_axis(state.previous, rows, axis=1)
        parts = [[f"{name}{i}" for name in ("given", "enlarged", "unlabelled")] for i in _BOTH]
        real = [[batch[name] for name in names if name in batch] for names in parts]
        x = [jnp.concatenate([part.views[0] for part in own]) for own in real]
        y = jnp.stack([jnp.concatenate([part.y for part in own[:-1]]) for own in real])

        def loss(params: Params) -> tuple[Scalar, tuple[Metrics, Array]]:
            def logits_of(inputs: list[Array], keys: Array) -> Array:
                return jnp.stack([o.logits for o in map(committee.member, keys, params, inputs)])

            labelled, unlabelled = jnp.split(logits_of(x, keys[0]), [y.shape[1]], axis=1)
            guesses, seen_before = unlabelled[..., :-1], Targets(previous, previous != UNLABELLED)
            objective = Objective("d", self.weights)
            objective.add("labelled", cross_entropy(labelled[..., :-1], y).mean)
            rising = ramp(progress, self.previous_ramp)
            objective.add("previous", pseudo_label_loss(guesses, seen_before).mean, rising)
            objective.add("real", as_real(unlabelled[..., -1]).mean)
            objective.add(
                "fake", lambda: as_fake(logits_of([generated.x] * 2, keys[1])[..., -1]).mean()
            )
            total, metrics = objective.result()
            return total, (metrics, guesses)

        (_, (metrics, guesses)), gradient = jax.value_and_grad(loss, has_aux=True)(
            state.discriminators.params
        )
        player = self.discriminator_optimiser.update(state.discriminators, gradient, progress)
        state = state.replace(discriminators=average(player, decay=self.average_decay))
        return self.exchange(state, rows, jax.nn.softmax(guesses)), metrics

    def exchange(
        self, state: State, rows: Int[Array, "2 n"], p: Float[Array, "2 n classes"]
    ) -> State:
        """Each keeps its guesses for the next visit, and gives the confident ones to the other."""
        own, guess = jnp.array(_BOTH)[:, None], p.argmax(axis=-1)
        # An unsure guess is written past the end of the table, which drops it.
        sure_rows = jnp.where(p.max(axis=-1) > self.threshold, rows, state.setup.num_examples)
        return state.replace(
            previous=state.previous.at[own, rows].set(guess),
            promoted=state.promoted.at[1 - own, sure_rows].set(guess, mode="drop"),
        )

    def update_generator(
        self, key: Key, state: State, batch: Batch, generated: Generated, progress: Scalar
    ) -> tuple[State, Metrics]:
        """Against both discriminators."""
        if not self.generator_kind():
            return state, {}
        real_keys, fake_keys = jax.random.split(key, (2, 2))
        member, params = self._committee(state.setup).member, state.discriminators.params
        unlabelled = [batch[f"unlabelled{i}"].views[0] for i in _BOTH]
        real = list(map(member, real_keys, params, unlabelled))

        def loss(x: Array) -> tuple[Scalar, Metrics]:
            fake = list(map(member, fake_keys, params, [x, x]))
            objective = Objective("g", self.weights)
            gaps = [mean_matching(real[i].features, fake[i].features) for i in _BOTH]
            objective.add("fool", as_real(jnp.stack([f.logits[:, -1] for f in fake])).mean)
            objective.add("feature", jnp.stack(gaps).mean)
            return objective.result()

        metrics, gradient = generated.gradient(loss)
        player = self.generator_optimiser.update(state.generator, gradient, progress)
        return state.replace(generator=average(player, decay=self.average_decay)), metrics
