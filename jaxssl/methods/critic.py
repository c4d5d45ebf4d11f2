"""The WGAN-GP loss of a `FeatureCritic`, and its gradient in closed form.

The critic is w . leaky_relu(x W + e), where e is the embedding's term. Within the region where
no unit changes sign it is linear in x, so the penalty needs no second pass through it.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl import ops
from jaxssl.losses.adversarial import gradient_penalty
from jaxssl.methods.players import Params, Scalar
from jaxssl.nets.features import SLOPE, FeatureCritic
from jaxssl.nets.passes import run
from jaxssl.ops.backend import is_plain
from jaxssl.types import Metrics

Rows = Float[Array, "n size"]


def critic_gradient(
    critic: FeatureCritic,
    params: Params,
    real: Rows,
    fake: Rows,
    embedding: Float[Array, "n embedding"],
    mix: Float[Array, " n"],
    *,
    penalty: float,
) -> tuple[Params, Metrics]:
    """Of D(fake) - D(real) plus the weighted penalty at the points `mix` of the way between."""
    if not is_plain() and penalty:
        return _closed_form(params, real, fake, embedding, mix, penalty)

    def loss(params: Params) -> tuple[Scalar, Metrics]:
        def score(x: Rows) -> Array:
            return run(critic, params, x, embedding)

        distance = (score(real) - score(fake)).mean()
        if not penalty:
            return -distance, {"d/distance": distance, "d/loss": -distance}
        metrics = _metrics(distance, gradient_penalty(score, real, fake, mix).mean(), penalty)
        return metrics["d/loss"], metrics

    return jax.grad(loss, has_aux=True)(params)


def _metrics(distance: Scalar, excess: Scalar, penalty: float) -> Metrics:
    return {"d/distance": distance, "d/penalty": excess, "d/loss": penalty * excess - distance}


def _closed_form(
    params: Params, real: Rows, fake: Rows, embedding: Array, mix: Array, penalty: float
) -> tuple[Params, Metrics]:
    real, fake, embedding, mix = map(ops.split_batch, (real, fake, embedding, mix))

    def product(subscripts: str, a: Array, b: Array) -> Array:
        a, b = a.astype(real.dtype), b.astype(real.dtype)
        return jnp.einsum(subscripts, a, b, preferred_element_type=jnp.float32)

    n, kernel, head = len(real), params["features"]["kernel"], params["head"]["kernel"][:, 0]
    term = product("ne,eh->nh", embedding, params["embedding"]["kernel"])
    term += params["embedding"]["bias"]
    both = product("knx,xh->knh", jnp.stack([real, fake]), kernel)
    on_real, on_fake = both + term
    between = on_real + mix[:, None] * (on_fake - on_real)
    real_gain, fake_gain, gain = (jnp.where(h >= 0, 1, SLOPE) for h in (on_real, on_fake, between))
    slope = product("nh,xh->nx", gain * head, kernel)
    length = jnp.sqrt(jnp.square(slope).sum(axis=1, keepdims=True) + 1e-12)
    by_slope = 2 * penalty * (1 - 1 / length) * slope
    # The loss is linear in each unit's column of W times its w, so one product serves both.
    inputs = jnp.stack([-real, fake, by_slope]) / n
    shared = product("knx,knh->xh", inputs, jnp.stack([real_gain, fake_gain, gain]))
    by_term = (fake_gain - real_gain) / n
    gradient = {
        "features": {"kernel": shared * head},
        "embedding": {
            "kernel": product("ne,nh->eh", embedding, by_term * head),
            "bias": by_term.sum(axis=0) * head,
        },
        "head": {"kernel": ((shared * kernel).sum(axis=0) + (by_term * term).sum(axis=0))[:, None]},
    }
    distance = ((on_real * real_gain - on_fake * fake_gain) @ head).mean()
    return gradient, _metrics(distance, jnp.square(length - 1).mean(), penalty)
