"""Cross-validation on the given labels: the estimate, and whether unlabelled data helps."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Dataset
from jaxssl.data.splits import Source
from jaxssl.data.tasks import class_mean
from jaxssl.train.model import Model
from jaxssl.train.run import prepare
from jaxssl.train.stepping import Stepper
from jaxssl.types import UNLABELLED

FEWEST_LABELS = 20  # Held out, for an estimate worth giving.
_ENOUGH_LABELS = 600  # Once this many have been held out, the other folds are not run.
_CLEAR_GAIN = 2.0  # In standard deviations of a sign test.
_CLUSTERED = 0.7  # Balanced accuracy, on a scale from chance to perfect.
_TOLERATED_LOSS = 0.025  # Of accuracy: one label in 40.


def make_folds(y: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """Rows to hold out in turn. Each class keeps a label in training, so a single one stays."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(y != UNLABELLED))
    rows = rows[np.bincount(y[rows])[y[rows]] > 1]
    rows = rows[np.argsort(y[rows], kind="stable")]
    folds = [fold for i in range(count) if len(fold := rows[i::count])]
    return folds[: math.ceil(_ENOUGH_LABELS * len(folds) / max(1, len(rows)))]


def trained(experiment: Experiment, source: Source) -> tuple[Model, Dataset]:
    """A whole run that leaves no files."""
    dataset, feed, program = prepare(experiment, source)
    stepper = Stepper(program, feed, program.init(), 0)
    while stepper.step < experiment.steps:
        stepper.dispatch(experiment.steps)
    return Model(experiment.method, program.finish(stepper.state)[0], dataset.description), dataset


def held_out(experiment: Experiment, source: Source, fold: np.ndarray) -> np.ndarray:
    """The probabilities of a fold's rows, from a model that met them only as unlabelled."""
    y = source.train.y.copy()
    y[fold] = UNLABELLED
    hidden = replace(source, train=replace(source.train, y=y), test=None)
    p = trained(experiment, hidden)[0].probabilities(source.train.take(fold).x)
    return np.nan_to_num(p, nan=1 / p.shape[1])  # A run that diverged knows nothing.


def estimate(right: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """Accuracy in percent, with Wilson's 95 % interval."""
    n, share, z = len(right), float(right.mean()), 1.96
    half = z * math.sqrt(share * (1 - share) / n + (z / 2 / n) ** 2)
    low, high = ((share + z**2 / 2 / n + side * half) / (1 + z**2 / n) for side in (-1, 1))
    return {
        "accuracy": 100 * share,
        "interval": [100 * low, 100 * high],
        "balanced_accuracy": 100 * class_mean(right, y),
    }


def unlabelled_helps(semi: np.ndarray, alone: np.ndarray, y: np.ndarray) -> tuple[bool, str]:
    """From which held-out labels each model got right: whether to use unlabelled data, and why.

    A few labels seldom prove a gain. So it also suffices that the semi-supervised model is good
    and no worse: it can be good only if the classes follow the clusters that it relies on.
    """
    wins, losses = int((semi & ~alone).sum()), int((alone & ~semi).sum())
    gains = semi.mean() - alone.mean(), class_mean(semi, y) - class_mean(alone, y)
    chance = 1 / max(2, len(np.unique(y)))
    if min(gains) >= 0 and wins - losses > _CLEAR_GAIN * math.sqrt(wins + losses):
        return True, "it is clearly better on the held-out labels"
    if min(gains) < -_TOLERATED_LOSS - 1e-9 or losses - wins > math.sqrt(wins + losses):
        return False, "the unlabelled examples made the held-out labels worse"
    if class_mean(semi, y) < chance + _CLUSTERED * (1 - chance):
        return False, "the held-out labels do not show that the classes follow the data's clusters"
    return True, "it is accurate on the held-out labels, and about as good or better"
