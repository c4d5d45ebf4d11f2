"""Improved GAN on MNIST with 100 labels and the paper's perceptrons, sized for 2 cores.

For the paper's length: --steps 180000 --batch.labelled 100
"""

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods import (
    Adam,
    ImprovedGAN,
)
from jaxssl.nets import MlpGenerator, NoisyClassifier
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=ImprovedGAN(
            generator=MlpGenerator(),
            discriminator=NoisyClassifier(),
            generator_optimiser=Adam(rate=3e-3, beta1=0.5, decay_from=0.7),
            discriminator_optimiser=Adam(rate=1e-3, beta1=0.5, decay_from=0.7),
        ),
        data=shipped("mnist_etgan").data,
        batch=BatchSizes(labelled=50, unlabelled=100, generated=100),
        steps=8000,
    )
