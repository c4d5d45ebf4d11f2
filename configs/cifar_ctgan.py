"""The co-training GAN on CIFAR-10 with 4,000 labels, at full length. This needs a GPU."""

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.methods import CoTrainingGAN
from jaxssl.nets import StridedClassifier, UpsamplingGenerator
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=CoTrainingGAN(
            generator=UpsamplingGenerator(),
            discriminator=StridedClassifier(
                plan="cotraining", batch_norm=True, input_dropout=0.0, dropout=0.25
            ),
        ),
        data=shipped("cifar_etgan").data,
        batch=BatchSizes(labelled=128, unlabelled=128, generated=128),
        steps=62_600,
    )
