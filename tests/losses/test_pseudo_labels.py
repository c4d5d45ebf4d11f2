import math

import jax.numpy as jnp
import numpy as np
import pytest

from jaxssl.losses.classification import cross_entropy
from jaxssl.losses.pseudo_labels import Confidence, pseudo_label_loss, surest, uninformed
from jaxssl.methods import PseudoLabels

WEAK = jnp.log(jnp.array([[0.96, 0.04], [0.7, 0.3], [0.4, 0.6]]))


def test_a_fixed_threshold_zeroes_the_unsure():
    _, targets = PseudoLabels(adaptive=False).targets(uninformed(2), WEAK)
    loss = pseudo_label_loss(jnp.log(jnp.array([[0.25, 0.75]] * 3)), targets)
    np.testing.assert_allclose(loss, [math.log(4), 0, 0], rtol=1e-5)


def test_the_adaptive_threshold_is_lower_for_a_rarer_class():
    before = Confidence(jnp.float32(0.9), jnp.array([0.8, 0.2]))
    after, targets = PseudoLabels(momentum=0.5).targets(before, WEAK)
    assert after.top == pytest.approx((0.9 + 2.26 / 3) / 2)  # 0.827: class 0's threshold.
    np.testing.assert_allclose(after.by_class, [0.7433, 0.2567], atol=1e-4)  # Class 1's is 0.285.
    assert (targets.label.tolist(), targets.sure.tolist()) == ([0, 0, 1], [True, False, True])


def test_the_surest_are_shared_among_the_guessed_classes():
    first = jnp.array([0.99, 0.1, 0.96, 0.98, 0.3, 0.97])
    rows = surest(jnp.log(jnp.stack([first, 1 - first], axis=1)), 3)
    assert sorted(rows.tolist()) == [0, 1, 3]  # Row 1 is less sure than rows 2 and 5.


def test_smoothing_spreads_a_share_of_the_target():
    loss = cross_entropy(jnp.log(jnp.array([[0.25, 0.75]])), jnp.array([0]), smoothing=0.2)
    assert loss[0] == pytest.approx(0.9 * math.log(4) + 0.1 * math.log(4 / 3))
