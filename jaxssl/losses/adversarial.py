"""Losses on a discriminator's logit, one value per example."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Scores = Float[Array, " n"]


def as_real(logit: Scores) -> Scores:
    """-log D. For a generator, this is the non-saturating loss."""
    return jax.nn.softplus(-logit)


def as_fake(logit: Scores) -> Scores:
    """-log(1 - D)."""
    return jax.nn.softplus(logit)


def as_smoothed(logit: Scores, target: float) -> Scores:
    """The cross-entropy of D against a real label of `target`: one-sided label smoothing."""
    return as_real(logit) + (1 - target) * logit


def gradient_penalty(
    critic: Callable[[Array], Scores], real: Array, fake: Array, mix: Float[Array, " n"]
) -> Scores:
    """WGAN-GP's (|gradient| - 1)^2 between each pair. `critic` must treat examples apart."""
    between = real + mix.reshape(-1, *[1] * (real.ndim - 1)) * (fake - real)
    slope = jax.grad(lambda x: critic(x).sum())(between).reshape(len(real), -1)
    # The root has no finite gradient at zero.
    return jnp.square(jnp.sqrt(jnp.square(slope).sum(axis=1) + 1e-12) - 1)


def classifier_adversarial(log_probabilities: Float[Array, "n classes"], logit: Scores) -> Scores:
    """p(y|x) log(1 - D(x, y)) at the most likely y (first term of EnhancedTGAN's Eq. 10).

    The label is discrete, so the gradient flows through its probability alone.
    """
    return -jnp.exp(log_probabilities.max(axis=-1)) * jax.lax.stop_gradient(as_fake(logit))
