"""Methods that are another method with parts left out."""

from dataclasses import replace
from typing import Any

from jaxssl.methods.etgan import EnhancedTGAN
from jaxssl.methods.supervised import Supervised


def as_triplegan(method: EnhancedTGAN, *, stability: float = 0.0) -> EnhancedTGAN:
    """TripleGAN*: one classifier, and no feature matching, semantic matching, JS or VAT."""
    off = dict.fromkeys(("feature", "semantic", "consistency", "vat"), 0.0)
    weights = replace(method.weights, stability=stability, **off)
    return replace(method, num_classifiers=1, weights=weights)


def labels_only(method: Any) -> Supervised:
    """The classifier and the schedule of a semi-supervised method, on the labels alone."""
    return Supervised(
        classifier=method.classifier,
        classifier_optimiser=method.classifier_optimiser,
        balanced=getattr(method, "balanced", False),
        whiten=method.whiten,
        average_decay=method.average_decay,
    )
