"""f-CLSWGAN on Oxford Flowers: flo_wgran without its reconstruction network.

For the papers' sizes, rate and length:
--method.generator.hidden 4096 --method.critic.hidden 4096
--method.latent-size 1024 --method.optimiser.rate 1e-4 --method.generated-per-class 1200
--steps 8800
"""

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.config.sweep import changed


def build() -> Experiment:
    return changed(shipped("flo_wgran"), {"method.weights.reconstruction": 0.0})
