"""ZCA whitening of a classifier's input."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl.errors import UserError

LARGEST_INPUT = 8192  # The matrix has this many rows and columns: 256 MiB.


class Whitening(NamedTuple):
    """An affine map that gives the training data unit covariance."""

    mean: Float[Array, " size"]
    matrix: Float[Array, "size size"]

    def __call__(self, x: Float[Array, "n ..."]) -> Float[Array, "n ..."]:
        return ((x.reshape(x.shape[0], -1) - self.mean) @ self.matrix).reshape(x.shape)


def fit_whitening(x: Float[Array, "n ..."], *, floor: float = 1e-5) -> Whitening:
    """`floor` is added to each variance, so that directions without signal are not blown up."""
    x = x.reshape(x.shape[0], -1)
    if x.shape[1] > LARGEST_INPUT:
        raise UserError(
            f"whitening takes at most {LARGEST_INPUT} values an example, but these have "
            f"{x.shape[1]}.\nPass --method.whiten False, or use facescrub_etgan."
        )
    mean = x.mean(axis=0)
    covariance = jnp.matmul((x - mean).T, x - mean, precision="highest") / len(x)
    variances, axes = jnp.linalg.eigh(covariance)
    scaled = axes / jnp.sqrt(jnp.maximum(variances, 0) + floor)
    return Whitening(mean, jnp.matmul(scaled, axes.T, precision="highest"))
