import jax.numpy as jnp
import numpy as np
import pytest

from jaxssl.methods import Adam, Muon, Sgd
from jaxssl.methods.players import Averaged, average


def moved(optimiser, start, gradient, progress):
    player = optimiser.init(jnp.array(start))
    return optimiser.update(player, jnp.array(gradient), jnp.float32(progress)).params - start


@pytest.mark.parametrize(("progress", "move"), [(0.0, 0.1), (0.5, 0.1), (0.875, 0.025)])
def test_the_rate_falls_linearly_at_the_end(progress, move):
    assert moved(Adam(rate=0.1, decay_from=0.5), 0.0, 7.0, progress) == pytest.approx(-move, 1e-4)


@pytest.mark.parametrize(("progress", "move"), [(0.79, 0.1), (0.81, 0.01)])
def test_the_rate_drops_to_a_tenth(progress, move):
    assert moved(Adam(rate=0.1, tenth_from=0.8), 0.0, 7.0, progress) == pytest.approx(-move, 1e-4)


def test_weight_decay_joins_the_gradient():
    assert moved(Adam(rate=0.1, weight_decay=1.0), 2.0, -1.0, 0) == pytest.approx(-0.1, 1e-4)


def test_nesterov_under_the_cosine():
    # The gradient is 1 + 0.5 * 2; Nesterov's first step is 1.9 times that; cos(pi / 3) = 0.5.
    sgd = Sgd(rate=0.1, weight_decay=0.5)
    assert moved(sgd, 2.0, 1.0, 16 / 21) == pytest.approx(-0.19, 1e-4)


@pytest.mark.parametrize(("steps", "share"), [(1, 1.0), (91, 0.1), (10**6, 0.001)])
def test_the_average_forgets_the_start(steps, share):
    player = Adam(rate=0.1).init(jnp.ones(1))._replace(averaged=Averaged(jnp.zeros(1), {}))
    player = player._replace(optimiser=player.optimiser._replace(count=steps))
    assert average(player, decay=0.999).averaged.params.item() == pytest.approx(share, rel=1e-4)


def test_muon_evens_out_a_kernels_directions_and_leaves_the_rest_to_adam():
    params = {"kernel": jnp.zeros((1, 1, 2, 2)), "bias": jnp.zeros(2)}
    gradient = {
        "kernel": jnp.diag(jnp.array([8.0, -1.0]))[None, None],
        "bias": jnp.array([5.0, -1.0]),
    }
    muon = Muon(rate=0.1, adam_rate=0.01, iterations=5)
    player = muon.update(muon.init(params), gradient, jnp.float32(0.5))
    np.testing.assert_allclose(player.params["kernel"][0, 0], np.diag([-0.05, 0.05]), rtol=0.35)
    np.testing.assert_allclose(player.params["bias"][0], -player.params["bias"][1], rtol=1e-4)
    assert player.optimiser.count == 1
