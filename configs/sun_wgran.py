"""f-WGRAN on the SUN attribute scenes, from an xlsa17 folder called SUN.

At full size and length, untuned. A first run with --data.validation 0.2 finds the unseen offset.
"""

from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Data
from jaxssl.methods import Adam, Wgran, WgranWeights
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=Wgran(
            weights=WgranWeights(classification=0.01, reconstruction=0.01),
            optimiser=Adam(rate=1e-4, beta1=0.5),
            latent_size=102,
        ),
        data=Data(source="SUN", min_max=True),
        batch=BatchSizes(labelled=64, generated=64),
        steps=9700,
    )
