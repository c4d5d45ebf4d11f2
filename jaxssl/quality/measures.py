"""Measures that compare real and generated examples in a judge's features."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.distance import pdist

Features = Float[Any, "n features"]
Labels = Int[Any, " n"]
_MOST_OF_A_CLASS = 500


def frechet_distance(first: Features, second: Features) -> float:
    """The squared Fréchet distance between Gaussians fitted to the two sets."""
    a, b = (np.atleast_2d(np.cov(x, rowvar=False)) for x in (first, second))
    variances, axes = np.linalg.eigh(a)
    root = axes * np.sqrt(variances.clip(0))
    shared = np.sqrt(np.linalg.eigvalsh(root.T @ b @ root).clip(0)).sum()
    apart = np.square(first.mean(axis=0) - second.mean(axis=0)).sum()
    return max(0.0, float(apart + np.trace(a) + np.trace(b) - 2 * shared))


def variety(real: Features, real_labels: Labels, generated: Features, labels: Labels) -> float:
    """The median distance between samples of a class over that between its real examples.

    It is averaged over the classes: 1 is as varied as the data, and 0 is one image a class.
    """

    def spread(x: Features) -> float:
        return float(np.median(pdist(x[:_MOST_OF_A_CLASS]))) if len(x) > 1 else 0.0

    pairs = [
        (spread(generated[labels == k]), spread(real[real_labels == k]))
        for k in np.unique(real_labels)
    ]
    return float(np.mean([made / true for made, true in pairs if true] or [0.0]))
