"""Labels only: the baseline that every semi-supervised claim must beat."""

from dataclasses import dataclass

import jax

from jaxssl.losses.classification import cross_entropy
from jaxssl.methods.one_classifier import OneClassifier, State
from jaxssl.methods.optimisers import Adam, Optimiser
from jaxssl.methods.players import Params, Scalar
from jaxssl.types import Batch, Key, Metrics


@dataclass(frozen=True, kw_only=True)
class Supervised(OneClassifier):
    """A classifier trained by cross-entropy on the labelled examples."""

    classifier_optimiser: Optimiser = Adam(rate=3e-3, decay_from=0.5)

    def name(self) -> str:
        return "supervised"

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        def loss(params: Params) -> Scalar:
            logits, _ = self._committee(state).classify(key, params, batch["labelled"].views[0])
            return cross_entropy(logits, batch["labelled"].y).mean()

        value, gradient = jax.value_and_grad(loss)(state.classifier.params)
        return self._updated(state, gradient, progress), {"c/loss": value}
