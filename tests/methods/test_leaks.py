"""No method sees a hidden label or the test split."""

from dataclasses import replace

import chex
import numpy as np
import pytest

from jaxssl import nets
from jaxssl.config.experiment import Experiment
from jaxssl.data import dataset
from jaxssl.methods import METHODS, CbnCgan, Wgran
from jaxssl.train.loop import train
from jaxssl.types import BatchSizes
from tests.small import source_for

QUICK = {  # Perceptrons compile soonest.
    "generator": nets.MlpGenerator(hidden=(8,)),
    "classifier": nets.MlpClassifier(hidden=(8,)),
}


@pytest.mark.parametrize("kind", METHODS)
def test_scrambled_hidden_labels_and_test_split_leave_the_weights(
    kind, small_problem, tmp_path, monkeypatch
):
    method = small_problem(kind)[0]
    if kind not in (CbnCgan, Wgran):
        method = replace(method, **{k: v for k, v in QUICK.items() if hasattr(method, k)})
    data = dataset.Data(source="made up", labels_per_class=3)
    batch = BatchSizes(labelled=6, unlabelled=20, generated=6)
    experiment = Experiment(method=method, data=data, batch=batch, steps=8, save_every=8)
    rng = np.random.default_rng(0)

    def images(count):
        return rng.integers(256, size=(count, 8, 8, 1), dtype=np.uint8)

    x, y = images(60), np.arange(60) % 3
    first = source_for(kind, {"x_train": x, "y_train": y, "x_test": images(9), "y_test": y[:9]})
    # The draw goes by class, so it is held fixed while the labels that it hides change.
    shown, held_out = dataset.draw_labels(first, data, experiment.seed)
    monkeypatch.setattr(dataset, "draw_labels", lambda *_: (shown, held_out))
    scrambled = np.where(shown, y, rng.permutation(y))
    assert (scrambled != y).sum() > 20
    second = source_for(
        kind, {"x_train": x, "y_train": scrambled, "x_test": images(5), "y_test": y[1:6]}
    )
    a, b = (
        train(experiment, tmp_path / str(i), s).model.state for i, s in enumerate([first, second])
    )
    chex.assert_trees_all_equal(a, b)
