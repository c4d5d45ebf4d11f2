import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxssl.fitting.answers import worth_labelling
from jaxssl.fitting.checking import estimate, make_folds, unlabelled_helps


@given(st.lists(st.integers(-1, 4), max_size=40), st.integers(2, 10))
def test_each_label_is_held_out_once_and_no_fold_takes_a_whole_class(labels, count):
    y = np.array([*labels, 0])
    folds = make_folds(y, count, 0)
    expected = [i for i, k in enumerate(y) if k >= 0 and (y == k).sum() > 1]
    assert sorted(row for fold in folds for row in fold) == expected
    for fold in folds:
        assert set(np.delete(y, fold)) == set(y)


def test_plenty_of_labels_need_one_fold():
    assert [len(fold) for fold in make_folds(np.arange(3000) % 2, 3, 0)] == [1000]


def test_wilsons_interval_and_balanced_accuracy():
    found = estimate(np.arange(10) < 8, np.arange(10) // 9)
    assert found["interval"] == pytest.approx([49.02, 94.33], abs=0.01)
    assert (found["accuracy"], found["balanced_accuracy"]) == pytest.approx((80, 400 / 9))


def right(*wrong):
    return ~np.isin(np.arange(40), wrong)


@pytest.mark.parametrize(
    ("semi", "alone", "y", "helps"),
    [
        (right(1), right(*range(9)), np.arange(40) % 2, True),
        (right(1, 2), right(3, 4), np.arange(40) % 2, True),
        (right(1, 2, 3, 4), right(1), np.arange(40) % 2, False),
        (right(*range(14)), right(*range(16)), np.arange(40) % 2, False),  # Not the clusters.
        (right(38, 39), right(0, 1, 2), np.arange(40) // 36, False),  # It loses a rare class.
    ],
)
def test_unlabelled_data_is_used_only_on_evidence(semi, alone, y, helps):
    assert unlabelled_helps(semi, alone, y)[0] == helps


def test_the_questions_are_unsure_and_unlike_each_other():
    p = np.array([[0.5, 0.5], [0.51, 0.49], [0.6, 0.4]] + [[0.9, 0.1]] * 7 + [[1, 0]])
    features = np.array([[1, 0], [1, 0.01], [0, 1]] + [[1, 0]] * 7 + [[-1, 0]])
    assert worth_labelling(p, features.__getitem__, 2).tolist() == [0, 2]
