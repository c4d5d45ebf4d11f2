from dataclasses import replace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.linear_model import Ridge

from jaxssl import ops
from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Data
from jaxssl.errors import UserError
from jaxssl.losses.matching import ClassMeans
from jaxssl.methods import SoftmaxTraining, Wgran, WgranWeights
from jaxssl.methods.critic import critic_gradient
from jaxssl.methods.wgran import regressed_means
from jaxssl.nets import FeatureCritic
from jaxssl.train.run import prepare
from tests.small import SMALL

KEY = jax.random.key(0)


def test_the_critics_loss_by_hand():
    """One unit: 2 * leaky(3 x1 + 4 x2 + c). Its slope has length 10, or 2 below zero."""
    params = {
        "features": {"kernel": jnp.array([[3.0], [4.0]])},
        "embedding": {"kernel": jnp.ones((1, 1)), "bias": jnp.zeros(1)},
        "head": {"kernel": jnp.array([[2.0]])},
    }
    real, fake, embedding = jnp.ones((2, 2)), -jnp.ones((2, 2)), jnp.ones((2, 1))
    inputs = real, fake, embedding, jnp.array([0.1, 0.9])
    _, metrics = critic_gradient(FeatureCritic(hidden=1), params, *inputs, penalty=10.0)
    distance, penalty = 2 * 8 + 2 * 0.2 * 6, (9**2 + 1**2) / 2
    assert metrics == pytest.approx(
        {"d/distance": distance, "d/penalty": penalty, "d/loss": 10 * penalty - distance}
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_closed_form_is_the_gradient(seed):
    rng, critic = np.random.default_rng(seed), FeatureCritic(hidden=11)
    inputs = [rng.normal(size=(5, size)).astype(np.float32) for size in (7, 7, 3)]
    inputs.append(rng.random(5, np.float32))
    shapes = jax.eval_shape(critic.init, KEY, inputs[0], inputs[2])["params"]
    params = jax.tree.map(lambda x: rng.normal(size=x.shape).astype(np.float32), shapes)
    gradient = jax.jit(lambda *arguments: critic_gradient(critic, *arguments, penalty=3.0))
    with ops.plain():
        expected = gradient(params, *inputs)
    chex.assert_trees_all_close(gradient(params, *inputs), expected, rtol=1e-4, atol=1e-4)


def test_without_its_weight_there_is_no_reconstruction_network(small_problem):
    method, state, batch, _ = small_problem(Wgran, weights=WgranWeights())
    _, metrics = jax.eval_shape(method.step, KEY, state, batch, jnp.float32(0))
    assert (method.name(), state.reconstructor) == ("clswgan", None)
    assert not {"r/loss", "g/reconstruction"} & set(metrics)


def test_the_seen_classifier_is_frozen_and_the_critic_moves_several_times(small_problem):
    method, state, batch, _ = small_problem(Wgran)
    after, _ = jax.jit(method.step)(KEY, state, batch, jnp.float32(0))
    chex.assert_trees_all_equal(after.frozen, state.frozen)
    assert (after.critic.optimiser.count, after.generator.optimiser.count) == (2, 1)


def test_the_offset_moves_only_the_unseen_logits(small_problem):
    method, state, _, reference = small_problem(Wgran)
    plain, moved = (
        jax.jit(replace(method, unseen_offset=offset).finish)(KEY, state, reference).classifier
        for offset in (0.0, 2.0)
    )
    np.testing.assert_allclose(moved.bias - plain.bias, [0, 0, 0, 2], atol=1e-5)


def test_the_softmax_weighs_classes_equally_at_any_scale():
    y = np.repeat([0, 1], [900, 100])
    x = 1000 + 50 * (np.random.default_rng(0).normal(size=(1000, 1)) + 2 * y[:, None])
    classifier = SoftmaxTraining().fit(KEY, jnp.asarray(x), jnp.asarray(y), 2)
    assert classifier(jnp.array([[1040.0], [1060.0]])).argmax(axis=1).tolist() == [0, 1]


def test_regressed_means_are_those_of_scikit_learn():
    rng, seen = np.random.default_rng(0), np.arange(7) < 5
    embeddings, means = rng.normal(size=(7, 3)), rng.normal(size=(7, 4)) * seen[:, None]
    ridge = Ridge(0.3 * embeddings[seen].var(axis=0).sum()).fit(embeddings[seen], means[seen])
    found = regressed_means(jnp.asarray(embeddings), ClassMeans(jnp.asarray(means), seen), 0.3)
    np.testing.assert_allclose(found, ridge.predict(embeddings), atol=1e-4)


def test_data_without_embeddings_is_refused():
    with pytest.raises(UserError, match="needs a description of each class"):
        prepare(Experiment(method=SMALL[Wgran], data=Data(source="moons"), steps=1))
