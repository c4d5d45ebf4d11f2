"""f-WGRAN on Oxford Flowers, from an xlsa17 folder called FLO; sized for 2 cores.

For the papers' settings and length:
--method.generator.hidden 4096 --method.critic.hidden 4096 --method.reconstructor.hidden 4096
--method.generator.gain 1 --method.latent-size 1024 --method.centred False
--method.embedding-scale None --method.average-decay 0 --method.weights.classification 0.1
--method.optimiser.rate 1e-4 --method.optimiser.weight-decay 0 --method.optimiser.decay-from 1
--method.ridge None --method.generated-per-class 1200 --steps 8800
"""

from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Data
from jaxssl.methods import Adam, Wgran, WgranWeights
from jaxssl.nets import FeatureCritic, FeatureGenerator, Reconstructor
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=Wgran(
            generator=FeatureGenerator(hidden=512, gain=0.15),
            critic=FeatureCritic(hidden=512),
            reconstructor=Reconstructor(hidden=512),
            weights=WgranWeights(classification=0.01, reconstruction=0.01),
            optimiser=Adam(rate=2e-3, beta1=0.5, decay_from=0.5, weight_decay=3e-3),
            latent_size=32,
            centred=True,
            embedding_scale=0.2,
            average_decay=0.99,
            ridge=0.05,
            unseen_offset=2.2,
        ),
        data=Data(source="FLO", min_max=True),
        batch=BatchSizes(labelled=64, generated=64),
        steps=600,
    )
