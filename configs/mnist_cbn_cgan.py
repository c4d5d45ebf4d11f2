"""CBN-CGAN on all of MNIST's labels, narrowed and sized for 2 cores.

Baselines: --method.variant cgan, dcgan or cnn. For the paper's size and length:
--steps 56250 --batch.labelled 32 --batch.generated 32
--method.generator.width 1 --method.discriminator.width 1
"""

from jaxssl.config.experiment import Experiment
from jaxssl.data.augment import Augment
from jaxssl.data.dataset import Data
from jaxssl.methods import Adam, CbnCgan, CbnWeights
from jaxssl.nets import CbnDiscriminator, CbnGenerator
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=CbnCgan(
            generator=CbnGenerator(width=0.125),
            discriminator=CbnDiscriminator(width=0.25),
            weights=CbnWeights(generated=0.01, real=0.05, fake=0.05, semantic=0.05),
            generator_optimiser=Adam(rate=1e-3, beta1=0.5, decay_from=0.3),
            discriminator_optimiser=Adam(rate=2e-3, beta1=0.5, decay_from=0.3, weight_decay=2e-5),
        ),
        data=Data(
            source="tfds:mnist",
            augment=Augment(shift=1.5, rotate=8.0, stretch=0.08, border="constant"),
        ),
        batch=BatchSizes(labelled=64, generated=16),
        steps=6000,
    )
