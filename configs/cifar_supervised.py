"""The classifier, augmentation and schedule of cifar_etgan on its 4,000 labels alone.

At full length. This needs a GPU.
"""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods.variants import labels_only


def build() -> Experiment:
    base = shipped("cifar_etgan")
    return replace(base, method=labels_only(base.method))
