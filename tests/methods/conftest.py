from dataclasses import replace
from functools import cache

import jax
import numpy as np
import pytest

from jaxssl import methods, nets
from jaxssl.types import BatchSizes, Examples, Setup

SETUP = Setup(
    shape=(8, 8, 1),
    num_classes=3,
    num_examples=200,
    batch=BatchSizes(labelled=6, unlabelled=8, generated=6),
)
PERCEPTRON = nets.MlpClassifier(hidden=(8,), dropout=0.1)
SMALL = {
    methods.EnhancedTGAN: methods.EnhancedTGAN(
        generator=nets.MlpGenerator(hidden=(8,)),
        discriminator=nets.MlpDiscriminator(hidden=(8,)),
        classifier=nets.ConvClassifier("digits", width=0.25),
        weights=methods.Weights(balance=1.0),
        generated_from=0.0,
        whiten=True,
    ),
    methods.ImprovedGAN: methods.ImprovedGAN(
        generator=nets.ConvGenerator(channels=(8, 8)),
        discriminator=nets.StridedClassifier(plan="cotraining", width=0.05, all_features=True),
        weights=methods.ImprovedWeights(penalty=1.0, fool=1.0),
        loss="wgan-gp",
    ),
    methods.CoTrainingGAN: methods.CoTrainingGAN(
        generator=nets.UpsamplingGenerator(width=0.05), discriminator=PERCEPTRON, threshold=0.5
    ),
    methods.CbnCgan: methods.CbnCgan(
        generator=nets.CbnGenerator(width=0.02),
        discriminator=nets.CbnDiscriminator(width=0.02),
    ),
    methods.FixMatch: methods.FixMatch(
        classifier=PERCEPTRON, weights=methods.FixMatchWeights(balance=0.5)
    ),
    methods.Mixture: methods.Mixture(components=8),
    methods.Supervised: methods.Supervised(classifier=PERCEPTRON),
}


def examples(size, views=1, seed=0):
    x = np.random.default_rng([size, seed]).random((views + 1, size, *SETUP.shape), np.float32)
    return Examples(x[0], x[1:], np.arange(size) % SETUP.num_classes, np.arange(size) + 10 * seed)


@pytest.fixture(scope="session")
def small_problem():
    """For a method's class: a narrow instance, its first state, a batch and reference examples."""

    @cache
    def build(kind, **changes):
        method, reference = replace(SMALL[kind], **changes), examples(200)
        state = jax.jit(method.init, static_argnums=1)(jax.random.key(0), SETUP, reference)
        streams = enumerate(method.streams(SETUP.batch).items())
        batch = {name: examples(s.size, s.views, seed) for seed, (name, s) in streams}
        return method, state, batch, reference

    return build
