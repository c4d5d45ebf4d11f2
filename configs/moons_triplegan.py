"""TripleGAN* on two moons: moons_etgan without its enhancements.

Sized for 2 cores. The paper gives no length for this run; for its length elsewhere: --steps 200000
"""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods.variants import as_triplegan


def build() -> Experiment:
    base = shipped("moons_etgan")
    return replace(base, method=as_triplegan(base.method))
