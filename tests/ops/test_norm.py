import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxssl import ops


def test_moments():
    mean, variance = ops.moments(jnp.array([[1.0, 5], [3, 5]], jnp.bfloat16))
    assert mean.dtype == variance.dtype == jnp.float32
    np.testing.assert_array_equal([mean, variance], [[2, 5], [1, 0]])


def test_a_negative_scale_pools_the_smallest_input():
    x = jnp.array([[1.0, 2], [3, 4]])[:, :, None, None].repeat(2, axis=3)
    y = ops.scale_and_pool(x, jnp.array([2.0, -2]), jnp.ones(2), pool=True)
    np.testing.assert_array_equal(y.ravel(), [9, -1])


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("sides", [(4, 6), (5, 7)])
def test_pooling_and_its_gradients_match_plain(sides, ties):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((*sides, 3, 8), np.float32)
    arguments = x.round() if ties else x, *rng.standard_normal((2, 8), np.float32)

    @jax.jit
    def everything(*arguments):
        y, pull = jax.vjp(lambda *a: ops.scale_and_pool(*a, pool=True), *arguments)
        return y, pull(jnp.cos(y))

    fast = everything(*arguments)
    with ops.plain():
        chex.assert_trees_all_close(fast, everything(*arguments), atol=1e-4)
