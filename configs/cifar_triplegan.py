"""TripleGAN* on CIFAR-10 with 4,000 labels, at full length. This needs a GPU."""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods.variants import as_triplegan


def build() -> Experiment:
    base = shipped("cifar_etgan")
    return replace(base, method=as_triplegan(base.method, stability=1.0))
