"""The settings of FixMatch's term, which EnhancedTGAN can use too."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl.data.strong import StrongAugment
from jaxssl.errors import require_range
from jaxssl.losses.pseudo_labels import Confidence, Targets, adaptive_thresholds, confident, track


@dataclass(frozen=True, kw_only=True)
class PseudoLabels:
    """A confident prediction on a weak view is the label of a strong one."""

    threshold: float = 0.95
    """The probability at which a guess counts; with `adaptive`, the most that is asked."""
    adaptive: bool = True
    """FreeMatch's threshold, which follows the classifier's own confidence in each class."""
    momentum: float = 0.999
    """Of the averages behind the adaptive threshold."""
    strong: StrongAugment = StrongAugment()

    def __post_init__(self) -> None:
        require_range(self, "threshold", low=0, high=1, closed=True)
        require_range(self, "momentum", low=0, high=1)

    def targets(
        self, confidence: Confidence, weak_logits: Float[Array, "n classes"]
    ) -> tuple[Confidence, Targets]:
        """The confidence after this batch, and the batch's labels."""
        p = jax.nn.softmax(weak_logits)
        confidence = track(confidence, p, momentum=self.momentum)
        thresholds = adaptive_thresholds(confidence) if self.adaptive else jnp.ones(p.shape[1])
        return confidence, confident(p, jnp.minimum(thresholds, self.threshold))
