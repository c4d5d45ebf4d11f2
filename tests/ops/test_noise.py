import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxssl.ops import Noise

SIZE = 100_000


@pytest.mark.parametrize("rate", [0.2, 0.5])
def test_dropout_keeps_the_mean(rate):
    y = np.asarray(Noise(jax.random.key(0)).dropout(jnp.ones(SIZE), rate))
    assert (y == 0).mean() == pytest.approx(rate, abs=0.005)
    assert y.mean() == pytest.approx(1, abs=0.01)


def test_gaussian_noise_is_normal():
    y = Noise(jax.random.key(1)).gaussian(jnp.zeros(SIZE), 0.5)
    assert stats.kstest(np.asarray(y) / 0.5, "norm").pvalue > 0.01


def test_draws_keys_and_neighbours_are_uncorrelated():
    noises = [Noise(jax.random.key(seed)) for seed in range(3)]
    draws = [np.asarray(noise.uniform((SIZE,))) for noise in noises for _ in range(3)]
    draws += [np.roll(draws[0], lag) for lag in (1, 2, 32, 128, 4096)]
    assert np.abs(np.corrcoef(draws) - np.eye(len(draws))).max() < 4 / np.sqrt(SIZE)


def test_equal_keys_repeat_and_no_key_adds_nothing():
    x, key = jnp.ones(100), jax.random.key(0)
    np.testing.assert_array_equal(Noise(key).dropout(x, 0.5), Noise(key).dropout(x, 0.5))
    np.testing.assert_array_equal(Noise(None).gaussian(Noise(None).dropout(x, 0.5), 1), x)
