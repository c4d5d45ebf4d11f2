"""f-WGRAN on Caltech-UCSD Birds, from an xlsa17 folder called CUB.

At full size and length, untuned. A first run with --data.validation 0.2 finds the unseen offset.
"""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods import Adam


def build() -> Experiment:
    base = shipped("awa_wgran")
    method = replace(base.method, optimiser=Adam(rate=1e-4, beta1=0.5), latent_size=312)
    return replace(base, method=method, data=replace(base.data, source="CUB"), steps=8800)
