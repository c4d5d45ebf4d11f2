"""What the loop relies on, for every method in METHODS."""

import inspect
from dataclasses import replace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from jaxssl import ops
from jaxssl.methods import METHODS, Mixture
from jaxssl.methods.base import generator_kind
from jaxssl.methods.players import Player

KEY = jax.random.key(0)


@pytest.fixture(params=METHODS, scope="module")
def problem(request, small_problem):
    method, state, batch, reference = small_problem(request.param)
    step = jax.jit(lambda key, state: method.step(key, state, batch, jnp.float32(0.5)))
    return method, state, step, reference


def players(state):
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, Player))
    return [node for node in nodes if isinstance(node, Player)]


def test_a_step_moves_every_weight_and_keeps_the_layout(problem):
    _, before, step, _ = problem
    after, metrics = step(KEY, before)
    chex.assert_trees_all_equal_shapes_and_dtypes(before, after)
    chex.assert_tree_all_finite((after, metrics))
    assert players(before)
    for old, new in zip(players(before), players(after), strict=True):
        assert jax.tree.all(jax.tree.map(lambda a, b: (a != b).any(), old.params, new.params))


def test_the_key_decides_the_step(problem):
    method, state, step, _ = problem
    chex.assert_trees_all_equal(step(KEY, state), step(KEY, state))
    draws_nothing = isinstance(method, Mixture)
    assert (step(KEY, state)[1] == step(jax.random.key(1), state)[1]) == draws_nothing


def test_the_fast_step_has_the_losses_and_gradients_of_the_plain_one(problem):
    _, state, step, _ = problem
    fast, fast_metrics = step(KEY, state)
    with ops.plain():
        plain, metrics = step(KEY, state)
    chex.assert_trees_all_close(fast_metrics, metrics, rtol=2e-3, atol=1e-5)
    for ours, theirs in zip(players(fast), players(plain), strict=True):
        # After one step, an optimiser's first moment is a multiple of the gradient.
        a, b = (
            ravel_pytree(p.optimiser[1] if p.optimiser else p.params)[0] for p in (ours, theirs)
        )
        assert np.linalg.norm(a - b) < 5e-3 * np.linalg.norm(b)


def test_bfloat16_keeps_the_layout(problem, small_problem):
    method, state, batch, _ = small_problem(type(problem[0]))
    state = state.replace(setup=replace(state.setup, dtype="bfloat16"))
    after, _ = jax.eval_shape(method.step, KEY, state, batch, jnp.float32(0))
    chex.assert_trees_all_equal_shapes_and_dtypes(state, after)


def test_a_sample_depends_on_its_own_noise_and_heeds_its_label_as_declared(problem):
    method, state, _, reference = problem
    assert list(inspect.signature(method.predict).parameters) == ["state", "x"]
    if generator_kind(method):
        state, sample = jax.jit(method.finish)(KEY, state, reference), jax.jit(method.sample)
        z = np.random.default_rng(0).uniform(-1, 1, (3, method.latent_size)).astype(np.float32)
        a, b = sample(state, z, np.array([0, 1, 2])), sample(state, z[[0, 1, 0]], np.zeros(3, int))
        assert a.shape == (3, *state.setup.shape)
        np.testing.assert_allclose(a[0], b[0], atol=1e-5)
        assert np.allclose(a[1], b[1], atol=1e-5) == (generator_kind(method) == "unconditional")


def test_finishing_does_not_change_the_rest_of_the_run(problem):
    method, state, step, reference = problem
    finish = jax.jit(lambda state: method.finish(KEY, state, reference))
    chex.assert_trees_all_equal(finish(step(KEY, finish(state))[0]), finish(step(KEY, state)[0]))


def test_a_prediction_depends_on_its_own_example_alone(problem):
    method, state, _, reference = problem
    state, predict = jax.jit(method.finish)(KEY, state, reference), jax.jit(method.predict)
    together = predict(state, reference.x)
    np.testing.assert_allclose(together.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(predict(state, reference.x[:1]), together[:1], atol=1e-4)
