"""TripleGAN* on SVHN with 1,000 labels, at full length. This needs a GPU."""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods.variants import as_triplegan


def build() -> Experiment:
    base = shipped("svhn_etgan")
    return replace(base, method=as_triplegan(base.method))
