"""How a model is scored. That belongs to the data, not to the method."""

from collections.abc import Callable

import numpy as np

from jaxssl.data.splits import Rows, Split


def score(probabilities: Callable[[Rows], np.ndarray], split: Split) -> dict[str, float]:
    """Classification error in percent: over examples, and as the mean over the classes present."""
    wrong = probabilities(split.x).argmax(axis=-1) != split.y
    per_class = [wrong[split.y == label].mean() for label in np.unique(split.y)]
    return {"error": 100 * float(wrong.mean()), "balanced_error": 100 * float(np.mean(per_class))}
