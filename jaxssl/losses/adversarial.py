"""Losses on a discriminator's logit, one value per example."""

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


def classifier_adversarial(log_probabilities: Float[Array, "n classes"], logit: Scores) -> Scores:
    """p(y|x) log(1 - D(x, y)) at the most likely y (first term of EnhancedTGAN's Eq. 10).

    The label is discrete, so the gradient flows through its probability alone.
    """
    return -jnp.exp(log_probabilities.max(axis=-1)) * jax.lax.stop_gradient(as_fake(logit))
