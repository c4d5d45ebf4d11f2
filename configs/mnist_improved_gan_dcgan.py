"""The convolutional Improved GAN of the tutorial, with a DCGAN loss and 200 labels.

Sized for 2 cores. For 50 passes over the data at the tutorial's batch:
--steps 30000 --batch.labelled 100 --batch.unlabelled 100 --batch.generated 100
"""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods import Adam, ImprovedGAN, ImprovedWeights
from jaxssl.nets import ConvGenerator, StridedClassifier
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=ImprovedGAN(
            generator=ConvGenerator(channels=(64, 256, 128, 64)),
            discriminator=StridedClassifier(
                plan="tutorial", batch_norm=True, input_dropout=0.0, dropout=0.0, all_features=True
            ),
            weights=ImprovedWeights(fool=1.0, feature=0.01),
            real_target=0.9,
            generator_optimiser=Adam(rate=2e-4, beta1=0.5),
            discriminator_optimiser=Adam(rate=2e-4, beta1=0.5, weight_decay=1e-4),
            latent_size=128,
        ),
        data=replace(shipped("mnist_etgan").data, labels_per_class=20),
        batch=BatchSizes(labelled=32, unlabelled=32, generated=32),
        steps=3000,
    )
