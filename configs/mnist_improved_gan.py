"""Improved GAN on MNIST with 100 labels and the paper's perceptrons, narrowed for 2 cores.

For the paper's size and length:
--steps 120_0000 --batch.labelled 100 --method.generator.width 1 --method.discriminator.width 1
"""

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods import Adam, ImprovedGAN, ImprovedWeights
from jaxssl.nets import MlpGenerator, NoisyClassifier
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=ImprovedGAN(
            generator=MlpGenerator(activation="relu", offset=-2.0, width=0.5),
            discriminator=NoisyClassifier(hidden_noise=0.3, width=0.5),
            weights=ImprovedWeights(labelled=0.3),
            generator_optimiser=Adam(rate=1e-3, beta1=0.5, decay_from=0.7),
            discriminator_optimiser=Adam(rate=1e-3, beta1=0.5, decay_from=0.7),
        ),
        data=shipped("mnist_etgan").data,
        batch=BatchSizes(labelled=50, unlabelled=100, generated=100),
        steps=20_000,
    )
