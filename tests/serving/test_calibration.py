import numpy as np
import pytest
from scipy.special import softmax

from jaxssl.serving.calibration import calibrate, fit_temperature, tempered

RNG = np.random.default_rng(0)
LOGITS = 2 * RNG.normal(size=(4000, 4))
LABELS = (LOGITS + RNG.gumbel(size=LOGITS.shape)).argmax(axis=1)


def test_tempering_by_hand():
    np.testing.assert_allclose(tempered(np.array([[0.9, 0.1]]), 2), [[0.75, 0.25]])


def test_overconfidence_is_undone_if_there_are_labels_enough():
    assert fit_temperature(softmax(3 * LOGITS, axis=1), LABELS) == pytest.approx(3, rel=0.1)
    assert fit_temperature(softmax(3 * LOGITS, axis=1)[:29], LABELS[:29]) == 1


def test_a_run_of_right_answers_does_not_become_certainty():
    p = np.tile([0.9, 0.1], (38, 1))
    assert tempered(p, fit_temperature(p, np.zeros(38, int)))[0, 0] == pytest.approx(
        39 / 40, abs=0.005
    )


def test_only_what_is_far_from_every_class_is_out_of_reach():
    features = np.eye(30)[LABELS] + 0.05 * np.random.default_rng(1).normal(size=(4000, 30))
    calibration = calibrate(1.0, features, LABELS)
    assert (calibration.distance(features) > calibration.reach).mean() < 0.001
    assert (calibration.distance(np.eye(30)[4:]) > calibration.reach).all()
