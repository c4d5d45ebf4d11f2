"""What the methods share that train one classifier and no generator."""

from dataclasses import dataclass
from typing import Any, TypeVar

import flax.linen as nn
import optax
from flax import struct
from jaxtyping import Array, Float

from jaxssl.data.whitening import Whitening
from jaxssl.errors import require_range
from jaxssl.methods.base import Method
from jaxssl.methods.committee import Committee, examples_needed, whitening_of
from jaxssl.methods.optimisers import Optimiser
from jaxssl.methods.players import Params, Player, Scalar, average
from jaxssl.types import BatchSizes, Embedded, Examples, Key, Setup, Stream


class State(struct.PyTreeNode):
    """A committee of one."""

    setup: Setup = struct.field(pytree_node=False)
    classifier: Player
    whitening: Whitening | None


_S = TypeVar("_S", bound=State)


@dataclass(frozen=True, kw_only=True)
class OneClassifier:
    """All of a method but its `name` and `step`."""

    classifier: nn.Module
    classifier_optimiser: Optimiser
    balanced: bool = False
    """Whether labelled batches hold each class equally often."""
    whiten: bool = False
    """Whether the classifier sees ZCA-whitened examples."""
    average_decay: float = 0.999
    """Of the averaged weights, which predict."""

    def __post_init__(self) -> None:
        require_range(self, "average_decay", low=0, high=1)

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        return {"labelled": Stream("balanced" if self.balanced else "labelled", sizes.labelled)}

    def reference_size(self) -> int:
        return examples_needed(whiten=self.whiten)

    def phases(self: Any) -> dict[float, Method]:
        return {0.0: self}

    def init(self, key: Key, setup: Setup, reference: Examples) -> State:
        classifier = Committee(self.classifier, setup).start([key], self.classifier_optimiser)
        return State(setup, classifier, whitening_of(reference, whiten=self.whiten))

    def finish(self, key: Key, state: State, reference: Examples) -> State:
        classifier = self._committee(state).measured(state.classifier, reference)
        return state.replace(classifier=classifier)

    def predict(self, state: State, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        return self.embed(state, x).probabilities

    def embed(self, state: State, x: Float[Array, "n ..."]) -> Embedded:
        return self._committee(state).embed(state.classifier, x)

    def _updated(self, state: _S, gradient: Params, progress: Scalar, boost: float = 1) -> _S:
        player = self.classifier_optimiser.update(state.classifier, gradient, progress)
        if boost != 1:
            params = optax.incremental_update(player.params, state.classifier.params, boost)
            player = player._replace(params=params)
        return state.replace(classifier=average(player, decay=self.average_decay))

    def _committee(self, state: State) -> Committee:
        return Committee(self.classifier, state.setup, state.whitening)
