"""SGAN on CIFAR-10 with 4,000 labels: cifar_improved_gan with G on the adversarial loss.

At full length. This needs a GPU.
"""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods import ImprovedWeights


def build() -> Experiment:
    base = shipped("cifar_improved_gan")
    return replace(
        base, method=replace(base.method, weights=ImprovedWeights(fool=1.0, feature=0.0))
    )
