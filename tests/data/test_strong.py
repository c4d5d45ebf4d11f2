import jax
import numpy as np
import pytest

from jaxssl.data import strong
from jaxssl.data.augment import Augment
from jaxssl.data.strong import StrongAugment

KEY = jax.random.key(0)
X = np.random.default_rng(0).random((64, 12, 10, 3), np.float32)
PIXELS = np.float32([0.2, 0.2, 0.2, 0.6]).reshape(1, 2, 2, 1)


@pytest.mark.parametrize(
    ("change", "amount", "dark", "light"),
    [
        (strong.brightness, 0.0, 0.02, 0.06),
        (strong.contrast, 1.0, 0.11, 0.87),
        (strong.saturation, 1.0, 0.2, 0.6),
        (strong.sharpness, 0.5, 0.2, 0.6),
        (strong.posterise, 0.3, 6 / 31, 19 / 31),
        (strong.solarise, 0.5, 0.2, 0.4),
        (strong.autocontrast, 0.5, 0.0, 1.0),
        (strong.equalise, 0.5, 0.75 * 0.6, 0.75 + 0.25 * 0.8),
    ],
)
def test_colour_changes_by_hand(change, amount, dark, light):
    np.testing.assert_allclose(change(PIXELS, amount).ravel(), [dark] * 3 + [light], atol=1e-5)


def test_images_stay_in_range_and_each_is_changed_on_its_own():
    augment = jax.jit(StrongAugment(colour=0.5))
    y, other = augment(KEY, X), augment(KEY, np.concatenate([X[:1], 0 * X[1:]]))
    assert -1e-6 <= y.min() < y.max() <= 1 + 1e-6
    assert np.isfinite(other).all()
    np.testing.assert_array_equal(y[0], other[0])


def test_cutout_blanks_at_most_a_square():
    y = np.asarray(StrongAugment(colour=0.0, warp=Augment(), fill=1.0)(KEY, X))
    assert (y[y != X] == 1).all()
    assert 0.1 < (y != X).mean(axis=(1, 2, 3)).max() <= 0.25


def test_rows_of_features_get_noise_alone():
    assert StrongAugment(noise=2.0)(KEY, X.reshape(64, -1) * 0).std() == pytest.approx(2, abs=0.1)
