"""TripleGAN* on MNIST with 100 labels, sized for 2 cores.

For the paper's length:
--steps 200000 --batch.labelled 32 --batch.unlabelled 128 --batch.generated 100
"""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods.variants import as_triplegan


def build() -> Experiment:
    base = shipped("mnist_etgan")
    return replace(base, method=as_triplegan(base.method, stability=2.0), steps=2000)
