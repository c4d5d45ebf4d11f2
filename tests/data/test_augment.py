import jax
import numpy as np
import pytest

from jaxssl.data.augment import Augment
from jaxssl.data.whitening import fit_whitening

KEY = jax.random.key(0)


def moved_dot(augment, n=1000):
    """Where a dot at 3 rows below and 4 columns right of the centre ends up."""
    x = np.zeros((n, 21, 25, 2), np.float32)
    x[:, 13, 16] = 1
    y = np.asarray(jax.jit(augment)(KEY, x))
    np.testing.assert_array_equal(y[..., 0], y[..., 1])
    mass = y[..., 0] / y[..., 0].sum(axis=(1, 2), keepdims=True)
    return np.stack([mass.sum(2) @ np.arange(21) - 10, mass.sum(1) @ np.arange(25) - 12], 1), y


def test_shifts_are_whole_even_and_within_reach():
    places, y = moved_dot(Augment(shift=2))
    moves, counts = np.unique(places - [3, 4], axis=0, return_counts=True)
    assert set(y.ravel()) == {0, 1}
    assert (len(moves), np.abs(moves).max()) == (25, 2)
    assert counts.min() > 20


def test_only_flip_mirrors():
    places, _ = moved_dot(Augment(flip=True))
    assert np.unique(places, axis=0).tolist() == [[3, -4], [3, 4]]
    places, _ = moved_dot(Augment(shift=1, rotate=10, stretch=0.1, shear=0.1, elastic=1))
    assert (places > 0).all()


def test_rotation_keeps_the_radius_and_reaches_its_limit():
    places, _ = moved_dot(Augment(rotate=20))
    np.testing.assert_allclose(np.hypot(*places.T), 5, atol=0.1)
    turn = np.degrees(np.arctan2(*places.T) - np.arctan2(3, 4))
    assert (turn.min(), turn.max()) == pytest.approx((-20, 20), abs=1)


def test_borders():
    x = np.ones((50, 6, 6, 1), np.float32)
    assert Augment(shift=2)(KEY, x).min() == 1
    assert Augment(shift=2, border="constant")(KEY, x).min() == 0


def test_whitening_gives_unit_covariance_by_a_symmetric_map():
    rng = np.random.default_rng(0)
    x = (rng.standard_normal((500, 6)) @ (np.eye(6) + 0.5) + 3).reshape(500, 3, 2, 1)
    whitening = fit_whitening(x.astype(np.float32))
    white = np.asarray(whitening(x)).reshape(500, 6)
    np.testing.assert_allclose(white.T @ white / 500, np.eye(6), atol=1e-3)
    np.testing.assert_allclose(whitening.matrix, whitening.matrix.T, atol=1e-5)
