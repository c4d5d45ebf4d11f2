"""Gaussian mixtures with a shared covariance, fitted by EM to labelled and unlabelled examples.

They are meant for a pretrained network's features. One has a Gaussian for each class, which is best
where a class is a cluster. The other has one for each labelled example, so it holds where a class
is several. Both learn how common each Gaussian is, so neither assumes classes of equal size.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int

from jaxssl.errors import require_range
from jaxssl.losses.classification import cross_entropy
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
_MOST_GAUSSIANS, _MOST_OF_A_CLASS = 1024, 32  # With more labels than this, they share a Gaussian.
_OVERCONFIDENCE = 6  # Held-out labels asked for a temperature of about 10 on DINOv2 features.
_NEVER = -1e9  # The logit of a Gaussian that is not in use.


class State(struct.PyTreeNode):
    """Each mixture is kept as the linear classifier that it implies, on principal components."""

    setup: Setup = struct.field(pytree_node=False)
    centre: Float[Array, " features"]
    axes: Float[Array, "features components"]  # Scaled to a mean variance of 1.
    classifier: Player


def linear_discriminant(means: Array, covariance: Array, shares: Array) -> Params:
    """The weights whose softmax is each Gaussian's posterior."""
    kernel, log_shares = jnp.linalg.solve(covariance, means.T), jnp.log(shares).clip(_NEVER)
    return {"kernel": kernel, "bias": log_shares - (kernel * means.T).sum(axis=0) / 2}


def rank_in_class(labelled: Examples) -> Int[Array, " n"]:
    """How many other examples of the same class have a lower row. Repeats count once."""
    order = jnp.lexsort((labelled.row, labelled.y))
    y, distinct = labelled.y[order], jnp.cumsum(jnp.diff(labelled.row[order], prepend=-1) != 0)
    return (distinct - distinct[jnp.searchsorted(y, y)])[jnp.argsort(order)]


@dataclass(frozen=True, kw_only=True)
class Mixture:
    """A step is one round of EM on its batch, which should hold thousands of examples."""

    components: int = 128
    """Principal components kept; at least two for each class."""
    anchor: float = 0.15
    """The weight of a Gaussian's labelled examples, as a share of the mean Gaussian's examples."""
    shrinkage: float = 0.3
    """Of the covariance towards a sphere. It starts at 1 and gets here halfway through the run."""
    by_class: float = 0.6
    """The first mixture's weight in the mean of their log-probabilities."""

    def __post_init__(self) -> None:
        require_range(self, "by_class", low=0, high=1, closed=True)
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
        per_class = max(2, min(_MOST_OF_A_CLASS, _MOST_GAUSSIANS // setup.num_classes))
        kernels = [jnp.zeros((axes.shape[1], setup.num_classes * n)) for n in (1, per_class)]
        params = [{"kernel": kernel, "bias": kernel[0]} for kernel in kernels]
        return State(setup, centre, axes, Player(params, None))

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        projected = {name: e._replace(x=self._project(state, e.x)) for name, e in batch.items()}
        params = [self.refit(state, p, projected, progress) for p in state.classifier.params]
        state, labelled = state.replace(classifier=Player(params, None)), batch["labelled"]
        loss = cross_entropy(self._logits(state, labelled.x), labelled.y).mean()
        return state, {"c/labelled": loss}

    def refit(self, state: State, params: Params, batch: Batch, progress: Scalar) -> Params:
        """Guess each example's Gaussian, within its class if that is given; then fit them anew."""
        labelled, pool, total = batch["labelled"], batch["unlabelled"], len(params["bias"])
        known, z = labelled.x, pool.x  # Principal components.
        per_class, sphere = total // state.setup.num_classes, jnp.eye(z.shape[1])
        own = labelled.y * per_class + rank_in_class(labelled) % per_class
        anchors, present = class_means(known, own, total)
        first = linear_discriminant(anchors, sphere, present.astype(jnp.float32))
        params = jax.tree.map(lambda a, b: jnp.where(progress > 0, a, b), params, first)
        y = pool.y[:, None]
        allowed = (y == UNLABELLED) | (y == jnp.arange(total) // per_class)
        members = jax.nn.softmax(z @ params["kernel"] + params["bias"], where=allowed)

        counts, sums = members.sum(axis=0)[:, None], members.T @ z
        pull = self.anchor * len(z) / present.sum() * present[:, None]
        means = (pull * anchors + sums) / (pull + counts + 1e-6)
        within = (z.T @ z - sums.T @ (sums / (counts + 1e-6))) / len(z)
        shrinkage = 1 - (1 - self.shrinkage) * ramp(progress, 0.5)
        radius = jnp.maximum(within.diagonal().mean(), 1e-4)
        covariance = (1 - shrinkage) * within + shrinkage * radius * sphere
        return linear_discriminant(means, covariance, (pull + counts)[:, 0] / len(z))

    def finish(self, key: Key, state: State, reference: Examples) -> State:
        return state

    def predict(self, state: State, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        return jax.nn.softmax(self._logits(state, x))

    def embed(self, state: State, x: Float[Array, "n ..."]) -> Embedded:
        return Embedded(self.predict(state, x), x.reshape(x.shape[0], -1))

    def _project(self, state: State, x: Array) -> Float[Array, "n components"]:
        return (x.reshape(x.shape[0], -1) - state.centre) @ state.axes

    def _logits(self, state: State, x: Array) -> Float[Array, "n classes"]:
        z, shape = self._project(state, x), (x.shape[0], state.setup.num_classes, -1)
        coarse, fine = (
            jax.nn.logsumexp((z @ p["kernel"] + p["bias"]).reshape(shape), axis=2)
            for p in state.classifier.params
        )
        return (self.by_class * coarse + (1 - self.by_class) * fine) / _OVERCONFIDENCE
