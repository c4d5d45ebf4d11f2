"""The classifier, augmentation and schedule of mnist_etgan on its 100 labels alone.

Sized for 2 cores. For the length of EnhancedTGAN's paper: --steps 200000 --batch.labelled 32
"""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods.variants import labels_only


def build() -> Experiment:
    base = shipped("mnist_etgan")
    return replace(base, method=labels_only(base.method))
