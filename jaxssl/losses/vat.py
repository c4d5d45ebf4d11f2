"""The perturbation of virtual adversarial training (Miyato et al. 2018)."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Inputs = Float[Array, "n ..."]


def unit(r: Inputs) -> Inputs:
    """Scale each example to length 1. An all-zero example stays zero."""
    axes = tuple(range(1, r.ndim))
    # The squares of a confident classifier's tiny entries would underflow.
    largest = jnp.abs(r).max(axis=axes, keepdims=True)
    r = r / jnp.where(largest > 0, largest, 1)
    return r * jax.lax.rsqrt(jnp.maximum(jnp.square(r).sum(axis=axes, keepdims=True), 1))


def adversarial_direction(
    logits_of: Callable[[Inputs], Float[Array, "n classes"]],
    x: Inputs,
    start: Inputs,
    *,
    iterations: int = 1,
) -> Inputs:
    """For each example, the unit direction in which the prediction changes fastest.

    This is power iteration on the Hessian of KL(p(x) || p(x + r)) at r = 0, which is
    J^T (diag p - p p^T) J. The product is exact: the usual finite difference with a step of
    1e-6 rounds to nothing in float32. `logits_of` must treat examples independently.
    """
    logits, push = jax.linearize(logits_of, x)
    pull = jax.linear_transpose(push, x)
    p = jax.nn.softmax(logits)
    # diag p - p p^T ignores a common shift. Measuring from the top class avoids cancellation
    # where its probability rounds to 1.
    top = jax.nn.one_hot(logits.argmax(axis=-1), logits.shape[-1])
    r = unit(start)
    for _ in range(iterations):
        change = push(r)
        change -= (top * change).sum(axis=-1, keepdims=True)
        curvature = p * (change - (p * change).sum(axis=-1, keepdims=True))
        # Only the direction matters, and at unit scale the backward pass cannot underflow.
        r = unit(pull(unit(curvature))[0])
    return r
