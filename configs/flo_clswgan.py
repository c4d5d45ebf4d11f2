"""f-CLSWGAN on Oxford Flowers: flo_wgran without its reconstruction network.

For the papers' settings and length:
--method.generator.hidden 4096 --method.critic.hidden 4096
--method.generator.gain 1 --method.latent-size 1024 --method.centred False
--method.embedding-scale None --method.average-decay 0 --method.weights.classification 0.1
--method.optimiser.rate 1e-4 --method.optimiser.weight-decay 0 --method.optimiser.decay-from 1
--method.ridge None --method.generated-per-class 1200 --steps 8800
"""

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.config.sweep import changed


def build() -> Experiment:
    return changed(shipped("flo_wgran"), {"method.weights.reconstruction": 0.0})
