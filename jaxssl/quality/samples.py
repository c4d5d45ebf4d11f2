"""The quality of a generator's samples."""

import numpy as np

from jaxssl.data.splits import Split
from jaxssl.methods.base import generator_kind
from jaxssl.quality.measures import frechet_distance, variety
from jaxssl.train.model import Model
from jaxssl.train.run import Result

_EXAMPLES = 5000


def as_data(samples: np.ndarray) -> np.ndarray:
    """Samples in the form of data: images as uint8, and rows of features as they are."""
    return (samples * 255).round().astype(np.uint8) if samples.ndim > 2 else samples


class Jury:
    """A judge, with the real examples that it holds samples against."""

    def __init__(self, judge: Result, train: Split) -> None:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(train.y >= 0))[:_EXAMPLES]
        self._judge, self._labels = judge.model, train.y[rows]
        self._own_error = judge.summary["test_error"]
        self._real = judge.model.embed(train.take(rows).x).features

    def verdict(self, model: Model) -> dict[str, float]:
        """On a sample for each real example, of the same class."""
        x = as_data(model.generate(model.noise(len(self._labels)), self._labels))
        probabilities, features = self._judge.embed(x)
        seen_as = probabilities.argmax(axis=1)
        conditional = generator_kind(model.method) == "conditional"
        labels = self._labels if conditional else seen_as
        accuracy = {"sample_accuracy": 100 * float(np.mean(seen_as == labels))}
        return (accuracy if conditional else {}) | {
            "frechet_distance": frechet_distance(self._real, features),
            "variety": variety(self._real, self._labels, features, labels),
            "judge_test_error": self._own_error,
        }
