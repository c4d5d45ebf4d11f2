import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxssl.data.dataset import Data, draw_labels, load_dataset
from jaxssl.data.reading import Reading, read_source
from jaxssl.data.tasks import score
from jaxssl.errors import UserError

DIGITS = read_source(Reading(source="digits"))


def draw(seed, **settings):
    return draw_labels(DIGITS, Data(source="digits", **settings), seed)


@given(st.integers(0, 2**32 - 1), st.integers(1, 50), st.floats(0, 0.5))
def test_the_draw_is_even_nested_and_apart_from_validation(seed, count, validation):
    shown, held_out = draw(seed, labels_per_class=count, validation=validation)
    assert np.bincount(DIGITS.train.y[shown]).tolist() == [count] * 10
    assert not (shown & held_out).any()
    assert held_out.mean() == pytest.approx(validation, abs=0.005)
    np.testing.assert_array_equal(shown, draw(seed, labels_per_class=count)[0])
    assert draw(seed, labels_per_class=count + 1)[0][shown].all()


def test_seeds_draw_different_labels_but_share_the_test_set():
    a, b = (load_dataset(Data(source="digits", labels_per_class=5), seed) for seed in (0, 1))
    assert (a.num_labelled, len(a.train.y), len(a.test.y)) == (50, 1347, 450)
    assert (a.train.y != b.train.y).any()
    np.testing.assert_array_equal(a.test.x, b.test.x)


def test_all_labels_with_validation():
    dataset = load_dataset(Data(source="moons", validation=0.1), 0)
    assert (dataset.num_labelled, len(dataset.train.y), len(dataset.validation.y)) == (
        1818,
        1818,
        202,
    )


def test_too_many_labels_names_the_class_and_the_most_that_works():
    with pytest.raises(UserError, match=r"(?s)class 8 has only 131 .*Use 131 or fewer"):
        draw(0, labels_per_class=140)


def test_unlabelled_test_rows_are_left_out_of_the_score(tmp_path):
    x = np.arange(10.0).reshape(5, 2)
    np.savez(
        tmp_path / "d.npz", x_train=x, y_train=[0, 1, 0, 1, -1], x_test=x, y_test=[0, 0, 0, 1, -1]
    )
    test = load_dataset(Data(source=str(tmp_path / "d.npz")), 0).test
    assert score(np.tile([1, 0], (len(test.y), 1)), test.y) == {
        "test_error": 25,
        "test_balanced_error": 50,
    }
