"""Improved GAN on CIFAR-10 with 4,000 labels, at full length. This needs a GPU."""

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods import ImprovedGAN
from jaxssl.nets import ConvGenerator, StridedClassifier
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=ImprovedGAN(generator=ConvGenerator(), discriminator=StridedClassifier()),
        data=shipped("cifar_etgan").data,
        batch=BatchSizes(labelled=100, unlabelled=100, generated=100),
        steps=180_000,
    )
