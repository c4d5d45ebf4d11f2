"""FixMatch's pseudo-labels (Sohn et al. 2020) and FreeMatch's threshold (Wang et al. 2023)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxssl.losses.classification import Logits, PerExample, cross_entropy

Probabilities = Float[Array, "n classes"]


class Confidence(NamedTuple):
    """Moving averages of predictions on unlabelled examples."""

    top: Float[Array, ""]  # Of the largest probability.
    by_class: Float[Array, " classes"]


class Targets(NamedTuple):
    """Guessed labels, and which of them count."""

    label: Int[Array, " n"]
    sure: Bool[Array, " n"]


def uninformed(num_classes: int) -> Confidence:
    """The confidence of a uniform prediction."""
    return Confidence(jnp.float32(1 / num_classes), jnp.ones(num_classes) / num_classes)


def track(old: Confidence, p: Probabilities, *, momentum: float) -> Confidence:
    """Move the averages towards a batch."""
    new = Confidence(p.max(axis=-1).mean(), p.mean(axis=0))
    return jax.tree.map(lambda a, b: momentum * a + (1 - momentum) * b, old, new)


def adaptive_thresholds(confidence: Confidence) -> Float[Array, " classes"]:
    """The mean confidence, lowered for the classes that are predicted less often."""
    return confidence.top * confidence.by_class / confidence.by_class.max()


def confident(p: Probabilities, thresholds: Float[Array, " classes"]) -> Targets:
    """Each example's likeliest class, which is sure if it reaches that class's threshold."""
    label = p.argmax(axis=-1)
    return Targets(label, p.max(axis=-1) >= thresholds[label])


def surest(logits: Float[Array, "n classes"], count: int) -> Int[Array, " count"]:
    """The rows of the most confident guesses, as about the same share of each guessed class."""
    if count == len(logits):
        return jnp.arange(count)
    label, confidence = logits.argmax(axis=-1), jax.nn.log_softmax(logits).max(axis=-1)
    alike = label[:, None] == label
    surer = (alike & (confidence[:, None] < confidence)).sum(axis=1)
    return jnp.argsort((surer + 0.5) / alike.sum(axis=1))[:count]


def pseudo_label_loss(logits: Logits, targets: Targets) -> PerExample:
    """Cross-entropy, or zero where unsure: shapes stay static and a mean still divides by n."""
    return jnp.where(targets.sure, cross_entropy(logits, targets.label), 0)
