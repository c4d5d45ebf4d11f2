"""The confusion matrix and the accuracy of each class, as values for the page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxssl.data.splits import Label

_LARGEST_MATRIX = 30  # With more classes, it shows those that have the most mistakes.


def confusion(
    given: np.ndarray, guessed: np.ndarray, classes: Sequence[Label], on: str
) -> dict[str, Any]:
    """Accuracies are percentages. `on` says what the examples are."""
    matrix = np.zeros((len(classes), len(classes)), int)
    np.add.at(matrix, (given, guessed), 1)
    counts, right = matrix.sum(axis=1), matrix.diagonal()
    mistakes = counts + matrix.sum(axis=0) - 2 * right
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_LARGEST_MATRIX])
    accuracy = 100 * right / np.maximum(counts, 1)
    return {
        "on": f"{len(given)} {on}",
        "accuracy": 100 * right.sum() / len(given),
        "balanced": accuracy[counts > 0].mean(),
        "classes": list(zip(classes, counts.tolist(), accuracy.tolist(), strict=True)),
        "partial": len(shown) < len(classes),
        "columns": [classes[k] for k in shown],
        "rows": [
            (classes[k], [(n, n / max(counts[k], 1)) for n in matrix[k, shown].tolist()])
            for k in shown
        ],
    }
