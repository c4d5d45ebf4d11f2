from functools import partial
from itertools import islice

import chex
import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxssl.data.augment import Augment
from jaxssl.data.feeds import Feed, Shuffle, take_batch
from jaxssl.data.splits import Split
from jaxssl.types import Stream

X = np.random.default_rng(0).integers(256, size=(40, 6, 6, 3), dtype=np.uint8)
TRAIN = Split(X, np.array([0, 1, 2] + [-1] * 37, np.int32))
STREAMS = {"few": Stream("labelled", 8), "many": Stream("all", 7, views=2)}
take = jax.jit(partial(take_batch, jax.random.key(0), streams=STREAMS, augment=Augment(shift=1)))


@given(st.integers(1, 30), st.integers(0, 100), st.integers(1, 100))
def test_each_pass_holds_every_row_once_wherever_reading_starts(size, start, count):
    whole = Shuffle(np.arange(size), 0, "a").rows(0, 200 * size)
    assert (np.sort(whole.reshape(-1, size)) == np.arange(size)).all()
    part = Shuffle(np.arange(size), 0, "a").rows(start, count)
    np.testing.assert_array_equal(part, whole[start : start + count])


def test_seeds_streams_and_passes_are_shuffled_apart():
    orders = [
        Shuffle(np.arange(50), *source).rows(0, 100) for source in [(0, "a"), (1, "a"), (0, "b")]
    ]
    assert len(np.unique(np.reshape(orders, (6, 50)), axis=0)) == 6


def test_a_batch_holds_the_rows_that_it_names():
    batch = take(next(Feed(TRAIN, STREAMS, 0, "auto").blocks(0)), 3)
    assert set(batch["few"].row.tolist()) == {0, 1, 2}  # Fewer labels than one batch.
    for examples in batch.values():
        np.testing.assert_allclose(examples.x, X[examples.row] / 255, rtol=1e-6)
        np.testing.assert_array_equal(examples.y, TRAIN.y[examples.row])
    first, second = batch["many"].views
    assert (first != second).any()


def test_both_feeds_give_the_same_batches_from_any_step():
    resident, stream = (Feed(TRAIN, STREAMS, 5, kind) for kind in ("resident", "stream"))
    expected = islice(resident.blocks(0), 1, 3)
    for a, b in zip(expected, stream.blocks(stream.length + 1), strict=False):
        chex.assert_trees_all_equal(take(a, 9), take(b, 9))
