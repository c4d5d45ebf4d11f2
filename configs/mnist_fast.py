"""MNIST with 100 labels in under 5 minutes of a CPU: mnist_fixmatch, narrower and longer.

It has no generator. More steps gained nothing on validation data.
"""

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.config.sweep import changed


def build() -> Experiment:
    return changed(shipped("mnist_fixmatch"), {"method.classifier.width": 0.75, "steps": 6000})
