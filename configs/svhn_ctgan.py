"""The co-training GAN on SVHN with 1,000 labels, at full length. This needs a GPU."""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped


def build() -> Experiment:
    return replace(shipped("cifar_ctgan"), data=shipped("svhn_etgan").data)
