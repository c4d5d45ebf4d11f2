"""Labels only: the baseline that every semi-supervised claim must beat."""

from dataclasses import dataclass

import flax.linen as nn
import jax
from flax import struct
from jaxtyping import Array, Float

from jaxssl.data.whitening import Whitening
from jaxssl.errors import require_range
from jaxssl.losses.classification import cross_entropy
from jaxssl.methods.base import Method
from jaxssl.methods.committee import Committee, examples_needed, whitening_of
from jaxssl.methods.optimisers import Adam, Optimiser
from jaxssl.methods.players import Params, Player, Scalar, average
from jaxssl.types import Batch, BatchSizes, Embedded, Examples, Key, Metrics, Setup, Stream


class State(struct.PyTreeNode):
    """A committee of one."""

    setup: Setup = struct.field(pytree_node=False)
    classifier: Player
    whitening: Whitening | None


@dataclass(frozen=True, kw_only=True)
class Supervised:
    """A classifier trained by cross-entropy on the labelled examples."""

    classifier: nn.Module
    classifier_optimiser: Optimiser = Adam(rate=3e-3, decay_from=0.5)
    balanced: bool = False
    """Whether labelled batches hold each class equally often."""
    whiten: bool = False
    """Whether the classifier sees ZCA-whitened examples."""
    average_decay: float = 0.999
    """Of the averaged weights, which predict."""

    def __post_init__(self) -> None:
        require_range(self, "average_decay", low=0, high=1)

    def name(self) -> str:
        return "supervised"

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        return {"labelled": Stream("balanced" if self.balanced else "labelled", sizes.labelled)}

    def reference_size(self) -> int:
        return examples_needed(whiten=self.whiten)

    def phases(self) -> dict[float, Method]:
        return {0.0: self}

    def init(self, key: Key, setup: Setup, reference: Examples) -> State:
        classifier = Committee(self.classifier, setup).start([key], self.classifier_optimiser)
        return State(setup, classifier, whitening_of(reference, whiten=self.whiten))

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        def loss(params: Params) -> Scalar:
            logits, _ = self._committee(state).classify(key, params, batch["labelled"].views[0])
            return cross_entropy(logits, batch["labelled"].y).mean()

        value, gradient = jax.value_and_grad(loss)(state.classifier.params)
        player = self.classifier_optimiser.update(state.classifier, gradient, progress)
        state = state.replace(classifier=average(player, decay=self.average_decay))
        return state, {"c/loss": value}

    def finish(self, key: Key, state: State, reference: Examples) -> State:
        classifier = self._committee(state).measured(state.classifier, reference)
        return state.replace(classifier=classifier)

    def predict(self, state: State, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        return self.embed(state, x).probabilities

    def embed(self, state: State, x: Float[Array, "n ..."]) -> Embedded:
        return self._committee(state).embed(state.classifier, x)

    def _committee(self, state: State) -> Committee:
        return Committee(self.classifier, state.setup, state.whitening)
