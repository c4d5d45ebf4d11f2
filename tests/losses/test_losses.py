from math import log

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

from jaxssl.losses import adversarial, classification, matching
from jaxssl.losses.adversarial import gradient_penalty
from jaxssl.losses.classification import squared_difference
from jaxssl.losses.matching import mean_matching

P, Q = jnp.log(jnp.array([[0.75, 0.25]])), jnp.log(jnp.array([[0.25, 0.75]]))
ENTROPY = -0.75 * log(0.75) - 0.25 * log(0.25)


def test_classification_terms_by_hand():
    both = jnp.stack([P, Q + 3])  # Logits need not be normalised.
    assert classification.cross_entropy(P + 1, jnp.array([1])).item() == approx(log(4))
    assert classification.entropy(P).item() == approx(ENTROPY)
    assert classification.kl_divergence(P, Q).item() == approx(0.5 * log(3))
    np.testing.assert_allclose(jnp.exp(classification.consensus(both)), 0.5, rtol=1e-6)
    assert classification.jensen_shannon(both).item() == approx(log(2) - ENTROPY, rel=1e-5)
    assert classification.imbalance(jnp.concatenate([P, Q])).item() == approx(0, abs=1e-6)
    assert classification.imbalance(P).item() == approx(0.5 * log(4 / 3), rel=1e-5)


@given(arrays(np.float32, (2, 3, 4), elements=st.floats(-300, 300, width=32)))
def test_divergences_stay_in_range_with_finite_gradients(logits):
    divergence = classification.jensen_shannon(logits)
    assert ((divergence > -1e-4) & (divergence < log(2) + 1e-4)).all()
    for loss in (classification.jensen_shannon, classification.entropy, classification.imbalance):
        assert np.isfinite(jax.grad(lambda x, loss=loss: loss(x).sum())(logits)).all()


def test_adversarial_terms_by_hand():
    logit = jnp.array([log(3)])  # D = 3/4
    assert adversarial.as_real(logit).item() == approx(-log(0.75))
    assert adversarial.as_fake(logit).item() == approx(-log(0.25))
    value, (by_classifier, by_discriminator) = jax.value_and_grad(
        lambda *a: adversarial.classifier_adversarial(*a).sum(), (0, 1)
    )(P, logit)
    assert value.item() == approx(0.75 * log(0.25))
    np.testing.assert_allclose(by_classifier, [[0.75 * log(0.25), 0]], rtol=1e-6)
    assert by_discriminator.item() == 0


def means(features, labels):
    return matching.class_means(jnp.array(features, float), jnp.array(labels), 3)


def test_moving_means_change_only_for_classes_in_the_batch():
    old = means([[0, 2], [2, 4], [8, 8]], [0, 0, 1])
    new = matching.moving_average(old, means([[11, 13], [5, 5]], [0, 2]), momentum=0.9)
    np.testing.assert_allclose(new.means, [[2, 4], [8, 8], [5, 5]], rtol=1e-6)
    assert old.present.tolist() == [True, True, False]
    assert new.present.all()


def test_feature_matching_averages_over_shared_classes():
    real = means([[0, 0], [1, 1]], [0, 1])
    generated = means([[3, 4], [1, 2], [50, 50]], [0, 1, 2])
    assert matching.feature_matching(real, generated).item() == approx((5 + 1) / 2)
    assert matching.feature_matching(real, means([[9, 9]], [2])).item() == 0


def test_feature_matching_has_a_finite_gradient_at_zero():
    real = means([[1, 1]], [0])
    gradient = jax.grad(lambda x: matching.feature_matching(real, means(x, [0])))(jnp.ones((1, 2)))
    np.testing.assert_array_equal(gradient, 0)


def test_the_gradient_penalty_is_taken_between_the_pair():
    def critic(x):
        return jnp.square(x).sum(axis=1) / 2  # Its gradient is x.

    real, fake = jnp.zeros((2, 2)), jnp.array([[6.0, 8.0]] * 2)
    penalty = gradient_penalty(critic, real, fake, jnp.array([0.5, 0.1]))
    np.testing.assert_allclose(penalty, [16, 0], atol=1e-5)


def test_mean_matching_compares_means_and_not_pairs():
    real = jnp.array([[0.0, 2.0], [2.0, 0.0]])
    assert mean_matching(real, real[::-1]) == 0
    assert mean_matching(real, jnp.array([[1.0, 4.0]])) == 4.5


def test_squared_difference_is_of_probabilities():
    first, second = jnp.log(jnp.array([[0.5, 0.5]])), jnp.log(jnp.array([[0.8, 0.2]]))
    np.testing.assert_allclose(squared_difference(first + 3, second), [0.18], rtol=1e-5)
