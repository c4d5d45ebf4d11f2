"""A Gaussian for each class, with a shared covariance, fitted by EM to all examples.

It is meant for a pretrained network's features, where classes are nearly such clusters. It learns
how common each class is, so it does not assume that they are of equal size.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxssl.errors import require_range
from jaxssl.losses.classification import cross_entropy, entropy
from jaxssl.losses.matching import class_means
from jaxssl.methods.base import Method
from jaxssl.methods.players import Params, Player, Scalar, ramp
from jaxssl.types import (
    UNLABELLED,
    Batch,
    BatchSizes,
    Embedded,
    Examples,
    Key,
    Metrics,
    Setup,
    Stream,
)

_REFERENCE = 8192


class State(struct.PyTreeNode):
    """The mixture is kept as the linear classifier that it implies, on principal components."""

    setup: Setup = struct.field(pytree_node=False)
    centre: Float[Array, " features"]
    axes: Float[Array, "features components"]  # Scaled to a mean variance of 1.
    classifier: Player


def linear_discriminant(means: Array, covariance: Array, shares: Array) -> Params:
    """The weights whose softmax is each Gaussian's posterior."""
    kernel = jnp.linalg.solve(covariance, means.T)
    return {"kernel": kernel, "bias": jnp.log(shares) - (kernel * means.T).sum(axis=0) / 2}


@dataclass(frozen=True, kw_only=True)
class Mixture:
    """A step is one round of EM on its batch, which should hold thousands of examples."""

    components: int = 128
    """Principal components kept; at least two for each class."""
    anchor: float = 0.15
    """The weight of a class's labelled mean, as a share of the mean class size."""
    shrinkage: float = 0.3
    """Of the covariance towards a sphere. It starts at 1 and gets here halfway through the run."""

    def __post_init__(self) -> None:
        require_range(self, "components", low=1)
        require_range(self, "anchor", "shrinkage", low=0.001, high=1, closed=True)

    def name(self) -> str:
        return "mixture"

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        return {
            "labelled": Stream("balanced", sizes.labelled, views=0),
            "unlabelled": Stream("all", sizes.unlabelled, views=0),
        }

    def reference_size(self) -> int:
        return _REFERENCE

    def phases(self) -> dict[float, Method]:
        return {0.0: self}

    def init(self, key: Key, setup: Setup, reference: Examples) -> State:
        x = reference.x.reshape(len(reference.x), -1)
        centre, count = x.mean(axis=0), max(self.components, 2 * setup.num_classes)
        variances, axes = jnp.linalg.eigh((x - centre).T @ (x - centre) / len(x))
        axes = axes[:, -count:] * jax.lax.rsqrt(variances[-count:].mean() + 1e-12)
        kernel = jnp.zeros((axes.shape[1], setup.num_classes))
        return State(setup, centre, axes, Player({"kernel": kernel, "bias": kernel[0]}, None))

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        """Guess each example's class, unless it is given; then fit the Gaussians to the guesses."""
        labelled, pool, classes = batch["labelled"], batch["unlabelled"], state.setup.num_classes
        known, z = (self._project(state, examples.x) for examples in (labelled, pool))
        anchors, present = class_means(known, labelled.y, classes)
        sphere, weight = jnp.eye(z.shape[1]), self.anchor * len(z) / classes
        first = linear_discriminant(anchors, sphere, jnp.ones(classes))
        params = jax.tree.map(
            lambda a, b: jnp.where(progress > 0, a, b), state.classifier.params, first
        )
        logits = _logits(params, z)
        given = jax.nn.one_hot(pool.y, classes)
        members = jnp.where(pool.y[:, None] == UNLABELLED, jax.nn.softmax(logits), given)

        counts, sums = members.sum(axis=0)[:, None] + 1e-6, members.T @ z
        pull = weight * present[:, None]
        means = (pull * anchors + sums) / (pull + counts)
        within = (z.T @ z - sums.T @ (sums / counts)) / len(z)
        shrinkage = 1 - (1 - self.shrinkage) * ramp(progress, 0.5)
        radius = jnp.maximum(within.diagonal().mean(), 1e-4)
        covariance = (1 - shrinkage) * within + shrinkage * radius * sphere
        params = linear_discriminant(means, covariance, (counts[:, 0] + weight) / len(z))
        return state.replace(classifier=Player(params, None)), {
            "c/labelled": cross_entropy(_logits(params, known), labelled.y).mean(),
            "c/entropy": entropy(logits).mean(),
        }

    def finish(self, key: Key, state: State, reference: Examples) -> State:
        return state

    def predict(self, state: State, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        return jax.nn.softmax(_logits(state.classifier.params, self._project(state, x)))

    def embed(self, state: State, x: Float[Array, "n ..."]) -> Embedded:
        return Embedded(self.predict(state, x), x.reshape(x.shape[0], -1))

    def _project(self, state: State, x: Array) -> Float[Array, "n components"]:
        return (x.reshape(x.shape[0], -1) - state.centre) @ state.axes


def _logits(params: Params, z: Array) -> Array:
    return z @ params["kernel"] + params["bias"]
