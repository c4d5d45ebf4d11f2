"""FixMatch (Sohn et al. 2020), with FreeMatch's self-adaptive threshold."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxssl.errors import require_range
from jaxssl.losses.classification import cross_entropy, imbalance
from jaxssl.losses.pseudo_labels import Confidence, pseudo_label_loss, uninformed
from jaxssl.methods import one_classifier
from jaxssl.methods.optimisers import Optimiser, Sgd
from jaxssl.methods.players import Objective, Params, Scalar, TermWeights, ramp
from jaxssl.methods.pseudo_labelling import PseudoLabels
from jaxssl.types import Batch, BatchSizes, Examples, Key, Metrics, Setup, Stream


@dataclass(frozen=True, kw_only=True)
class FixMatchWeights(TermWeights):
    """The weight of every loss term. Zero removes a term and its computation."""

    labelled: float = 1.0
    """Cross-entropy on labelled examples."""
    pseudo_label: float = 1.0
    """Cross-entropy of strong views against confident guesses (lambda_u)."""
    balance: float = 0.0
    """Keeps the mean prediction uniform. Only for classes of equal size."""


class State(one_classifier.State):
    """With how sure the classifier has lately been."""

    confidence: Confidence


@dataclass(frozen=True, kw_only=True)
class FixMatch(one_classifier.OneClassifier):
    """A classifier that labels strongly augmented examples from their weak views."""

    weights: FixMatchWeights = FixMatchWeights()
    classifier_optimiser: Optimiser = Sgd(rate=0.03, weight_decay=5e-4)
    pseudo_labels: PseudoLabels = PseudoLabels()
    pseudo_label_ramp: float = 0.0
    """The fraction of the run over which that term's weight rises from zero."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "pseudo_label_ramp", low=0, high=1, closed=True)

    def name(self) -> str:
        return "fixmatch"

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        return super().streams(sizes) | {"unlabelled": Stream("all", sizes.unlabelled)}

    def init(self, key: Key, setup: Setup, reference: Examples) -> State:
        start = super().init(key, setup, reference)
        return State(setup, start.classifier, start.whitening, uninformed(setup.num_classes))

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        """The weak views are a pass of their own, so that they need no backward pass."""
        strong_key, dropout_key = jax.random.split(key)
        committee, labelled = self._committee(state), batch["labelled"]
        x, weak = labelled.views[0], batch["unlabelled"].views[0]
        guesses = committee.member(None, state.classifier.params[0], weak).logits
        confidence, targets = self.pseudo_labels.targets(state.confidence, guesses)
        uses_unlabelled = self.weights.pseudo_label or self.weights.balance
        if uses_unlabelled:
            x = jnp.concatenate([x, self.pseudo_labels.strong(strong_key, weak)])

        def loss(params: Params) -> tuple[Scalar, Metrics]:
            logits = committee.member(dropout_key, params[0], x).logits
            logits, strong = jnp.split(logits, [len(labelled.y)])
            objective, rising = Objective("c", self.weights), ramp(progress, self.pseudo_label_ramp)
            objective.add("labelled", lambda: cross_entropy(logits, labelled.y).mean())
            objective.add("pseudo_label", lambda: pseudo_label_loss(strong, targets).mean(), rising)
            objective.add("balance", lambda: imbalance(strong))
            return objective.result()

        (_, metrics), gradient = jax.value_and_grad(loss, has_aux=True)(state.classifier.params)
        state = self._updated(state, gradient, progress)
        if not uses_unlabelled:
            return state, metrics
        return state.replace(confidence=confidence), metrics | {"share/sure": targets.sure.mean()}
