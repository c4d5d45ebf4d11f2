"""Improved GAN (Salimans et al. 2016) and, with G on the adversarial loss, SGAN (Odena 2016).

D has K class logits and an implicit logit of 0 for "generated", so D(x) = sigmoid(logsumexp).
"""

from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxssl import ops
from jaxssl.errors import UserError, require_range
from jaxssl.losses.adversarial import Scores, as_fake, as_real, as_smoothed, gradient_penalty
from jaxssl.losses.classification import cross_entropy
from jaxssl.losses.matching import mean_matching
from jaxssl.methods.classifying_gan import ClassifyingGAN
from jaxssl.methods.generation import Generated
from jaxssl.methods.optimisers import Adam
from jaxssl.methods.players import Objective, Params, Player, Scalar, TermWeights, average
from jaxssl.types import Batch, BatchSizes, Examples, Key, Metrics, Setup, Stream


@dataclass(frozen=True, kw_only=True)
class ImprovedWeights(TermWeights):
    """The weight of every loss term. Zero removes a term and its computation."""

    labelled: float = 1.0
    """D: cross-entropy on labelled examples."""
    real: float = 0.5
    """D: unlabelled examples are real."""
    fake: float = 0.5
    """D: generated examples are not."""
    penalty: float = 0.0
    """D: WGAN-GP's gradient penalty."""
    fool: float = 0.0
    """G: generated examples should seem real."""
    feature: float = 1.0
    """G: the batch means of D's hidden features should match."""


class State(struct.PyTreeNode):
    """The joint state. D is a committee of one."""

    setup: Setup = struct.field(pytree_node=False)
    generator: Player
    discriminator: Player


@dataclass(frozen=True, kw_only=True)
class ImprovedGAN(ClassifyingGAN):
    """An unconditional generator, and a discriminator that is the classifier."""

    _PLAYER = "discriminator"

    weights: ImprovedWeights = ImprovedWeights()
    loss: Literal["dcgan", "wgan-gp"] = "dcgan"
    """The real-or-fake loss. For WGAN-GP, logsumexp of the logits is the critic."""
    real_target: float = 1.0
    """One-sided label smoothing: the probability that D should give to real examples."""
    generator_optimiser: Adam = Adam(rate=3e-4, beta1=0.5)
    discriminator_optimiser: Adam = Adam(rate=3e-4, beta1=0.5)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "real_target", low=0.5, high=1, closed=True)
        if self.loss == "wgan-gp" and (self.real_target != 1 or not self.weights.penalty):
            raise UserError(
                "WGAN-GP needs its penalty, and has no probability to smooth.\n"
                "Pass --method.weights.penalty 0.1 --method.real-target 1."
            )

    def name(self) -> str:
        return "sgan" if self.weights.fool and not self.weights.feature else "improved_gan"

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        return {
            "labelled": Stream("labelled", sizes.labelled),
            "unlabelled": Stream("all", sizes.unlabelled, views=0),
        }

    def init(self, key: Key, setup: Setup, reference: Examples) -> State:
        g_key, d_key = jax.random.split(key)
        discriminator = self._committee(setup).start([d_key], self.discriminator_optimiser)
        if self.weights.penalty and jax.tree.leaves(discriminator.averaged.statistics):
            raise UserError(
                "the gradient penalty needs a discriminator without batch norm.\n"
                "Pass --method.discriminator.batch-norm False."
            )
        generator = self._generation(setup).start(g_key, self.generator_optimiser)
        return State(setup, generator, discriminator)

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        """D, then G against the updated D."""
        z_key, d_key, g_key = jax.random.split(key, 3)
        generated = self._generation(state.setup).batch(z_key, state.generator)
        state, d_metrics = self.update_discriminator(d_key, state, batch, generated, progress)
        state, g_metrics = self.update_generator(g_key, state, batch, generated, progress)
        return state, d_metrics | g_metrics

    def update_discriminator(
        self, key: Key, state: State, batch: Batch, generated: Generated, progress: Scalar
    ) -> tuple[State, Metrics]:
        """Generated examples are a pass of their own, to stay out of the real statistics."""
        real_key, fake_key, mix_key, penalty_key = jax.random.split(key, 4)
        labelled, unlabelled = batch["labelled"], batch["unlabelled"].x
        real = jnp.concatenate([labelled.views[0], *([unlabelled] if self.weights.real else [])])
        wasserstein = self.loss == "wgan-gp"

        def loss(params: Params) -> tuple[Scalar, Metrics]:
            def logits_of(key: Key, x: Array) -> Array:
                return self._committee(state.setup).member(key, params[0], x).logits

            def as_unlabelled() -> Scores:
                score = _realness(logits[len(labelled.y) :])
                return -score if wasserstein else as_smoothed(score, self.real_target)

            def as_generated() -> Scores:
                score = _realness(logits_of(fake_key, generated.x))
                return score if wasserstein else as_fake(score)

            def penalty() -> Scores:
                n = min(len(unlabelled), len(generated.x))
                pairs = unlabelled[:n], generated.x[:n], ops.Noise(mix_key).uniform((n,))
                return gradient_penalty(lambda x: _realness(logits_of(penalty_key, x)), *pairs)

            logits, objective = logits_of(real_key, real), Objective("d", self.weights)
            objective.add("labelled", cross_entropy(logits[: len(labelled.y)], labelled.y).mean)
            objective.add("real", lambda: as_unlabelled().mean())
            objective.add("fake", lambda: as_generated().mean())
            objective.add("penalty", lambda: penalty().mean())
            return objective.result()

        (_, metrics), gradient = jax.value_and_grad(loss, has_aux=True)(state.discriminator.params)
        player = self.discriminator_optimiser.update(state.discriminator, gradient, progress)
        return state.replace(discriminator=average(player, decay=self.average_decay)), metrics

    def update_generator(
        self, key: Key, state: State, batch: Batch, generated: Generated, progress: Scalar
    ) -> tuple[State, Metrics]:
        """Feature matching compares the means of the batches, not pairs of examples."""
        if not self.generator_kind():
            return state, {}
        real_key, fake_key = jax.random.split(key)
        committee, (params,) = self._committee(state.setup), state.discriminator.params
        real = committee.member(real_key, params, batch["unlabelled"].x)

        def loss(x: Array) -> tuple[Scalar, Metrics]:
            fake, objective = committee.member(fake_key, params, x), Objective("g", self.weights)
            score = _realness(fake.logits)
            objective.add("fool", (-score if self.loss == "wgan-gp" else as_real(score)).mean)
            objective.add("feature", lambda: mean_matching(real.features, fake.features))
            return objective.result()

        metrics, gradient = generated.gradient(loss)
        player = self.generator_optimiser.update(state.generator, gradient, progress)
        return state.replace(generator=average(player, decay=self.average_decay)), metrics


def _realness(logits: Float[Array, "n classes"]) -> Scores:
    """The logit of "any real class" against "generated"."""
    return jax.nn.logsumexp(logits, axis=-1)
