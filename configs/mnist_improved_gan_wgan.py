"""mnist_improved_gan_dcgan with the WGAN-GP loss. Its docstring gives the full length."""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped


def build() -> Experiment:
    base = shipped("mnist_improved_gan_dcgan")
    method = replace(
        base.method,
        discriminator=base.method.discriminator.clone(batch_norm=False),
        weights=replace(base.method.weights, penalty=0.1),
        loss="wgan-gp",
        real_target=1.0,
    )
    return replace(base, method=method)
