import numpy as np
import pytest
from scipy.special import softmax

from jaxssl.data.tasks import best_offset, score


def test_zero_shot_scores_are_means_over_classes():
    y = np.array([0, 0, 0, 1, 2, 2, 3])
    logits = [
        [9, 0, 0, 0],
        [9, 0, 0, 0],
        [0, 0, 9, 0],  # Wrong.
        [0, 9, 0, 0],
        [0, 0, 9, 0],
        [9, 0, 5, 0],  # Right only among the unseen classes.
        [0, 0, 9, 5],  # Wrong.
    ]
    u, s = 100 * (1 / 2 + 0) / 2, 100 * (2 / 3 + 1) / 2
    expected = {"zsl_accuracy": 50, "gzsl_unseen": u, "gzsl_seen": s, "gzsl_h": 2 * u * s / (u + s)}
    found = score(softmax(logits, axis=1), y, (2, 3))
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert "validation_offset" in score(softmax(logits, axis=1), y, (2, 3), on="validation")
    assert not any("offset" in name for name in found)  # It is never chosen on test data.
    assert "gzsl_h" not in score(softmax(logits[:4], axis=1), y[:4], (2, 3))


def test_the_offset_lies_midway_between_the_two_kinds():
    p = softmax([[7.05, 0], [2.95, 0]], axis=1)
    assert best_offset(p, np.array([0, 1]), (1,)) == (pytest.approx(5), 100)
