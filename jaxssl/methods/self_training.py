"""Self-training for short runs: the averaged weights label what the current ones learn from."""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl.data.strong import StrongAugment
from jaxssl.errors import require_range
from jaxssl.losses.classification import cross_entropy, imbalance
from jaxssl.losses.pseudo_labels import surest
from jaxssl.methods.base import Method
from jaxssl.methods.one_classifier import OneClassifier, State
from jaxssl.methods.optimisers import Adam, Optimiser
from jaxssl.methods.players import Objective, Params, Scalar, TermWeights
from jaxssl.types import Batch, BatchSizes, Embedded, Key, Metrics, Stream


@dataclass(frozen=True, kw_only=True)
class SelfTrainingWeights(TermWeights):
    """The weight of every loss term. Zero removes a term."""

    labelled: float = 1.0
    """Cross-entropy on labelled examples."""
    pseudo_label: float = 3.0
    """Cross-entropy against the teacher's guesses."""
    balance: float = 0.0
    """Keeps the mean prediction uniform. Only for classes of about equal size."""


@dataclass(frozen=True, kw_only=True)
class SelfTraining(OneClassifier):
    """A classifier that sees strong views alone, and whose average is its teacher."""

    classifier_optimiser: Optimiser = Adam(rate=3e-3, decay_from=0.4)
    average_decay: float = 0.98
    """Of the averaged weights, which teach and predict."""
    weights: SelfTrainingWeights = SelfTrainingWeights()
    strong: StrongAugment = StrongAugment()
    kept: float = 1.0
    """The share of the unlabelled batch that is learnt from: the surest guesses of each class."""
    smoothing: float = 0.0
    """The share of every target that is spread over all classes."""
    unlabelled_from: float = 0.0
    """The fraction of the run until which more labelled examples take the unlabelled ones' place.
    1 trains on the labels alone."""
    first_boost: float = 1.0
    """Multiplies the updates of that first phase, which runs through a whole schedule itself."""
    balance_fades: bool = False
    """Whether that term's weight falls linearly to zero over the run."""
    mirror: bool = False
    """Whether a prediction is the mean of those for an image and its mirror image."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "first_boost", low=0)
        require_range(self, "smoothing", low=0, high=1)
        require_range(self, "kept", "unlabelled_from", low=0, high=1, closed=True)

    def name(self) -> str:
        return "self_training"

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        streams = super().streams(sizes) | {"unlabelled": Stream("all", sizes.unlabelled)}
        more = streams["labelled"]._replace(size=self._kept_of(sizes.unlabelled))
        return streams | ({"more": more} if self.unlabelled_from else {})

    def phases(self) -> dict[float, Method]:
        if self.unlabelled_from == 1:
            return {0.0: self}
        return {0.0: self, self.unlabelled_from: replace(self, unlabelled_from=0.0)}

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        """Guesses are chosen before the student's pass, so none of that is spent on masked rows."""
        (strong_key, dropout_key), committee = jax.random.split(key), self._committee(state)
        if self.unlabelled_from:
            more, guesses = batch["more"].views[0], batch["more"].y
        else:
            more = batch["unlabelled"].views[0]
            logits = committee.member(None, state.classifier.averaged.params[0], more).logits
            rows = surest(logits, self._kept_of(len(more)))
            more, guesses = more[rows], logits.argmax(axis=-1)[rows]
        x = self.strong(strong_key, jnp.concatenate([batch["labelled"].views[0], more]))
        y, given = jnp.concatenate([batch["labelled"].y, guesses]), len(batch["labelled"].y)

        def loss(params: Params) -> tuple[Scalar, Metrics]:
            logits = committee.member(dropout_key, params[0], x).logits
            losses = cross_entropy(logits, y, smoothing=self.smoothing)
            objective = Objective("c", self.weights)
            if self.unlabelled_from:
                objective.add("labelled", losses.mean)
                return objective.result()
            falling = 1 - progress if self.balance_fades else 1.0
            objective.add("labelled", losses[:given].mean)
            objective.add("pseudo_label", losses[given:].mean)
            objective.add("balance", lambda: imbalance(logits[given:]), falling)
            return objective.result()

        (_, metrics), gradient = jax.value_and_grad(loss, has_aux=True)(state.classifier.params)
        if not self.unlabelled_from:
            return self._updated(state, gradient, progress), metrics
        own_progress = progress / self.unlabelled_from
        return self._updated(state, gradient, own_progress, self.first_boost), metrics

    def embed(self, state: State, x: Float[Array, "n ..."]) -> Embedded:
        found = super().embed(state, x)
        if not self.mirror or x.ndim != 4:
            return found
        mirrored = super().embed(state, jnp.flip(x, 2)).probabilities
        return found._replace(probabilities=(found.probabilities + mirrored) / 2)

    def _kept_of(self, count: int) -> int:
        return max(1, round(self.kept * count))
