"""The loss terms of EnhancedTGAN. Equation numbers are the paper's."""

from dataclasses import dataclass

from jaxssl.methods.players import TermWeights


@dataclass(frozen=True, kw_only=True)
class Weights(TermWeights):
    """The weight of every loss term. Zero removes a term and its computation."""

    real_labelled: float = 0.2
    """D, Eq. 11: labelled pairs. With more, D memorises them and G collapses onto them."""
    real_pseudo: float = 0.8
    """D: the pseudo-labelled pairs that count as real."""
    fake_generated: float = 0.5
    """D, Eq. 11: generated pairs."""
    fake_pseudo: float = 0.5
    """D, Eq. 11: the other pseudo-labelled pairs."""
    labelled: float = 1.0
    """C, Eq. 6: cross-entropy on labelled pairs."""
    generated: float = 0.1
    """C, Eq. 6: cross-entropy on generated pairs."""
    entropy: float = 0.3
    """C, Eq. 6: entropy on unlabelled examples."""
    vat: float = 1.0
    """C, Eq. 7: virtual adversarial training (lambda)."""
    consistency: float = 1.0
    """C, Eq. 8: Jensen-Shannon divergence between the classifiers (mu)."""
    adversarial: float = 0.01
    """C, Eq. 10: pseudo-labelled pairs should fool D."""
    balance: float = 0.0
    """C: keeps the mean prediction uniform. Only for classes of equal size."""
    stability: float = 0.0
    """C: squared difference between two noisy passes, as in TripleGAN on CIFAR-10."""
    pseudo_label: float = 0.0
    """C: FixMatch's term. Confident guesses label a strongly augmented view."""
    fool: float = 0.5
    """G, Eq. 5: generated pairs should fool D."""
    feature: float = 0.1
    """G, Eq. 2: class-mean feature matching (eta)."""
    semantic: float = 0.1
    """G, Eq. 3: semantic matching (nu)."""
