"""What the loop relies on, for every method in METHODS."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxssl.methods import METHODS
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
    _, state, step, _ = problem
    chex.assert_trees_all_equal(step(KEY, state), step(KEY, state))
    assert step(KEY, state)[1] != step(jax.random.key(1), state)[1]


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
