import numpy as np
import pytest
from scipy.linalg import sqrtm

from jaxssl.quality.measures import frechet_distance, variety

RNG = np.random.default_rng(0)
X, LABELS = RNG.normal(size=(200, 4)) @ RNG.normal(size=(4, 4)), np.arange(200) % 2


def test_frechet_distance_by_hand():
    x = np.array([[-1.0], [0], [1]])
    assert frechet_distance(x, 3 * x + 5) == pytest.approx(5**2 + (3 - 1) ** 2)
    assert frechet_distance(X, X[::-1]) == pytest.approx(0, abs=1e-8)


def test_frechet_distance_matches_the_matrix_root():
    other = RNG.normal(size=(150, 4))
    a, b = np.cov(X.T), np.cov(other.T)
    expected = np.square(X.mean(0) - other.mean(0)).sum() + np.trace(a + b - 2 * sqrtm(a @ b))
    assert frechet_distance(X, other) == pytest.approx(expected.real)


def test_variety_is_within_classes():
    assert variety(X, LABELS, X / 2 + 100 * LABELS[:, None], LABELS) == pytest.approx(0.5)
    assert variety(X, LABELS, X[LABELS], LABELS) == 0
