"""Losses on class logits."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Logits = Float[Array, "*members n classes"]
PerExample = Float[Array, "*members n"]


def cross_entropy(
    logits: Logits, labels: Int[Array, "... n"], *, smoothing: float = 0.0
) -> PerExample:
    """-log p(label). `smoothing` is the share of the target that is spread over all classes."""
    # A product with the one-hot label: the gradient of a gather is a slow scatter.
    target = (
        jax.nn.one_hot(labels, logits.shape[-1]) * (1 - smoothing) + smoothing / logits.shape[-1]
    )
    return -(target * jax.nn.log_softmax(logits)).sum(axis=-1)


def entropy(logits: Logits) -> PerExample:
    """The entropy of each prediction."""
    log_p = jax.nn.log_softmax(logits)
    return -(jnp.exp(log_p) * log_p).sum(axis=-1)


def kl_divergence(p_logits: Logits, q_logits: Logits) -> PerExample:
    """KL(p || q)."""
    log_p = jax.nn.log_softmax(p_logits)
    return (jnp.exp(log_p) * (log_p - jax.nn.log_softmax(q_logits))).sum(axis=-1)


def squared_difference(first: Logits, second: Logits) -> PerExample:
    """The squared distance between two predictions."""
    return jnp.square(jax.nn.softmax(first) - jax.nn.softmax(second)).sum(axis=-1)


def consensus(logits: Float[Array, "members n classes"]) -> Float[Array, "n classes"]:
    """The log of the members' mean prediction (EnhancedTGAN's Eq. 4)."""
    return jax.nn.logsumexp(jax.nn.log_softmax(logits), axis=0) - math.log(len(logits))


def jensen_shannon(logits: Float[Array, "members n classes"]) -> Float[Array, " n"]:
    """The mean divergence of the members from their consensus (EnhancedTGAN's Eq. 9)."""
    return kl_divergence(logits, consensus(logits)).mean(axis=0)


def imbalance(logits: Logits) -> Float[Array, "*members"]:
    """KL(uniform || the batch's mean prediction). It assumes classes of equal size."""
    n, classes = logits.shape[-2:]
    log_mean = jax.nn.logsumexp(jax.nn.log_softmax(logits), axis=-2) - math.log(n)
    return -log_mean.mean(axis=-1) - math.log(classes)
