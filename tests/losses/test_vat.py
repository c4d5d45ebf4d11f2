import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxssl.losses.classification import kl_divergence
from jaxssl.losses.vat import adversarial_direction, unit

RNG = np.random.default_rng(0)
W1, W2, X, START = (RNG.standard_normal(s, np.float32) for s in [(5, 7), (7, 4), (3, 5), (3, 5)])


def network(x):
    return jnp.tanh(x @ W1 / 2) @ W2


def hessian(x):
    return jax.hessian(lambda r: kl_divergence(network(x), network(x + r)))(jnp.zeros(5))


def test_one_iteration_is_the_exact_hessian_product():
    expected = unit(jnp.einsum("nij,nj->ni", jax.jit(jax.vmap(hessian))(X), START))
    np.testing.assert_allclose(adversarial_direction(network, X, START), expected, atol=1e-4)


def test_iteration_finds_the_top_eigenvector():
    found = jax.jit(lambda: adversarial_direction(network, X, START, iterations=40))()
    top = np.linalg.eigh(jax.jit(jax.vmap(hessian))(X))[1][..., -1]
    np.testing.assert_allclose(np.abs((found * top).sum(axis=1)), 1, atol=1e-3)


@pytest.mark.parametrize("margin", [0, 30, 70])
def test_a_confident_classifier_still_gives_its_direction(margin):
    weights = jnp.array([[4.0, 1], [5, 1], [2, 2]])  # The logits differ along (3, 4, 0).
    found = adversarial_direction(
        lambda x: x @ weights + jnp.array([margin, 0]), jnp.zeros((1, 3)), jnp.ones((1, 3))
    )
    np.testing.assert_allclose(found, [[0.6, 0.8, 0]], atol=1e-5)


def test_unit_handles_tiny_and_zero_rows():
    np.testing.assert_allclose(
        unit(jnp.array([[3e-30, 4e-30], [0, 0]])), [[0.6, 0.8], [0, 0]], 1e-6
    )
