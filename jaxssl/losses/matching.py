"""Feature matching: of batch means (Improved GAN) and of class means (EnhancedTGAN's Eq. 2)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


def mean_matching(real: Float[Array, "n features"], generated: Float[Array, "m features"]) -> Array:
    """The squared difference between the two batches' means, averaged over the features."""
    return jnp.square(real.mean(axis=0) - generated.mean(axis=0)).mean()


class ClassMeans(NamedTuple):
    """The mean feature of each class. A class that is not `present` has zeros."""

    means: Float[Array, "classes features"]
    present: Bool[Array, " classes"]


def class_means(
    features: Float[Array, "n features"], labels: Int[Array, " n"], num_classes: int
) -> ClassMeans:
    """The means of one batch."""
    sums = jax.ops.segment_sum(features, labels, num_classes)
    counts = jax.ops.segment_sum(jnp.ones(len(labels)), labels, num_classes)
    return ClassMeans(sums / jnp.maximum(counts, 1)[:, None], counts > 0)


def moving_average(old: ClassMeans, new: ClassMeans, *, momentum: float) -> ClassMeans:
    """Move the classes that the batch holds. A class's first batch sets its mean."""
    rate = jnp.where(old.present, 1 - momentum, 1) * new.present
    means = old.means + rate[:, None] * (new.means - old.means)
    return ClassMeans(means, old.present | new.present)


def feature_matching(real: ClassMeans, generated: ClassMeans) -> Float[Array, ""]:
    """The distance between the two means, averaged over the classes that both sides have."""
    shared = real.present & generated.present
    squared = jnp.square(real.means - generated.means).sum(axis=-1)
    apart = shared & (squared != 0)  # The square root has no finite gradient at zero.
    distance = jnp.where(apart, jnp.sqrt(jnp.where(apart, squared, 1)), 0)
    return distance.sum() / jnp.maximum(shared.sum(), 1)
