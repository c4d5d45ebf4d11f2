import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxssl.data.feeds import Feed
from jaxssl.data.splits import Split
from jaxssl.errors import UserError
from jaxssl.methods import CoTrainingGAN
from jaxssl.methods.ctgan import draw_enlarged

KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def problem(small_problem):
    return small_problem(CoTrainingGAN)[:3]


def test_the_two_start_equal_and_remember_their_last_labels(problem):
    method, state, batch = problem
    chex.assert_trees_all_equal(*state.discriminators.params)
    step = jax.jit(lambda state: method.step(KEY, state, batch, jnp.float32(0.5)))
    once, first = step(state)
    assert first["d/previous"] == 0  # A first visit has no label yet.
    assert step(once)[1]["d/previous"] > 0
    for i in range(2):
        assert (
            np.flatnonzero(once.previous[i] >= 0).tolist() == batch[f"unlabelled{i}"].row.tolist()
        )


def test_a_confident_guess_goes_to_the_other(problem):
    method, state, _ = problem
    p = jnp.array([[[0.1, 0.8, 0.1], [0.4, 0.3, 0.3]], [[0.3, 0.3, 0.4], [0.0, 0.1, 0.9]]])
    state = method.exchange(state, jnp.array([[0, 1], [2, 3]]), p)
    assert state.previous[:, :4].tolist() == [[1, 0, -1, -1], [-1, -1, 2, 2]]
    assert state.promoted[:, :4].tolist() == [[-1, -1, -1, 2], [1, -1, -1, -1]]
    assert (state.promoted[:, 4:] == -1).all()


def test_the_enlarged_set_is_drawn_evenly_and_given_labels_win(problem):
    state = problem[1]
    state = state.replace(promoted=state.promoted.at[1, jnp.array([0, 50, 199])].set(2))
    given = jnp.full(200, -1).at[0].set(1)
    assert set(draw_enlarged(0, KEY, state, given, 50)[0].tolist()) == {0}
    rows, labels = draw_enlarged(1, KEY, state, given, 900)
    assert set(zip(rows.tolist(), labels.tolist(), strict=True)) == {(0, 1), (50, 2), (199, 2)}
    assert np.unique(rows, return_counts=True)[1].min() > 250


def test_the_streaming_feed_is_refused(problem):
    train = Split(np.zeros((4, 8, 8, 1), np.uint8), np.arange(4))
    with pytest.raises(UserError, match="must stay on the device"):
        Feed(train, problem[0].streams(problem[1].setup.batch), 0, "stream")
