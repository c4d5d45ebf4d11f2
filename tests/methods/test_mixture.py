import jax
import numpy as np
from scipy.stats import multivariate_normal

from jaxssl.methods.mixture import linear_discriminant, rank_in_class
from jaxssl.types import Examples


def test_the_linear_classifier_is_the_gaussians_posterior():
    means, covariance = np.float32([[0, 1], [2, -1]]), np.float32([[2, 0.5], [0.5, 1]])
    shares, x = np.float32([0.8, 0.2]), np.float32([0.7, 0.1])
    joint = shares * [multivariate_normal(mean, covariance).pdf(x) for mean in means]
    params = linear_discriminant(means, covariance, shares)
    found = jax.nn.softmax(x @ params["kernel"] + params["bias"])
    np.testing.assert_allclose(found, joint / joint.sum(), rtol=1e-4)


def test_repeats_of_a_labelled_example_share_its_gaussian():
    y, row = np.array([1, 0, 1, 1, 0, 1]), np.array([9, 5, 2, 9, 0, 4])
    assert rank_in_class(Examples(None, None, y, row)).tolist() == [2, 1, 0, 2, 0, 1]
