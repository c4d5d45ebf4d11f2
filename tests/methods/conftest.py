from functools import cache

import jax
import numpy as np
import pytest

from jaxssl import nets
from jaxssl.methods import EnhancedTGAN, Weights
from jaxssl.types import BatchSizes, Examples, Setup

SETUP = Setup(
    shape=(8, 8, 1), num_classes=3, batch=BatchSizes(labelled=6, unlabelled=8, generated=6)
)
SMALL = {
    EnhancedTGAN: EnhancedTGAN(
        generator=nets.MlpGenerator(hidden=(8,)),
        discriminator=nets.MlpDiscriminator(hidden=(8,)),
        classifier=nets.ConvClassifier("digits", width=0.25),
        weights=Weights(balance=1.0),
        generated_from=0.0,
        whiten=True,
    )
}


def examples(size, views=1):
    x = np.random.default_rng(size).random((views + 1, size, *SETUP.shape), np.float32)
    return Examples(x[0], x[1:], np.arange(size) % SETUP.num_classes, np.arange(size))


@pytest.fixture(scope="session")
def small_problem():
    """For a method's class: a narrow instance, its first state, a batch and reference examples."""

    @cache
    def build(kind):
        method, reference = SMALL[kind], examples(200)
        state = jax.jit(method.init, static_argnums=1)(jax.random.key(0), SETUP, reference)
        streams = method.streams(SETUP.batch).items()
        return method, state, {name: examples(s.size, s.views) for name, s in streams}, reference

    return build
