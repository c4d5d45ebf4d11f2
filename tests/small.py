"""A narrow instance of every method, and made-up data for it. Subprocesses import this too."""

from dataclasses import replace

import numpy as np

from jaxssl import methods, nets
from jaxssl.config.experiment import Experiment
from jaxssl.data.arrays import from_arrays
from jaxssl.data.dataset import Data
from jaxssl.data.splits import ZeroShot
from jaxssl.types import BatchSizes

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
    methods.SelfTraining: methods.SelfTraining(
        classifier=PERCEPTRON,
        weights=methods.SelfTrainingWeights(balance=0.5),
        kept=0.7,
        smoothing=0.1,
        mirror=True,
    ),
    methods.Supervised: methods.Supervised(classifier=PERCEPTRON),
    methods.Wgran: methods.Wgran(
        generator=nets.FeatureGenerator(hidden=8),
        critic=nets.FeatureCritic(hidden=16),
        reconstructor=nets.Reconstructor(hidden=8),
        weights=methods.WgranWeights(reconstruction=0.1),
        latent_size=4,
        critic_updates=2,
        average_decay=0.9,
        softmax=methods.SoftmaxTraining(steps=20, batch=8),
        generated_per_class=10,
        ridge=0.1,
    ),
}


def source_for(kind, arrays):
    """Of three classes. A zero-shot method gets a fourth that has no examples."""
    if kind is not methods.Wgran:
        return from_arrays(arrays)
    zero_shot = ZeroShot(embeddings=np.eye(4, dtype=np.float32), unseen=(3,))
    return replace(from_arrays(arrays), classes=(0, 1, 2, 3), zero_shot=zero_shot)


def short_run(kind):
    """An experiment of four steps, whose batches do not divide by four, and its source."""
    rng, feed = np.random.default_rng(0), "stream" if kind is methods.Supervised else "resident"
    x, y = rng.integers(256, size=(60, 8, 8, 1), dtype=np.uint8), np.arange(60) % 3
    data = Data(source="made up", labels_per_class=5, feed=feed)
    batch = BatchSizes(labelled=6, unlabelled=20, generated=7)
    method = SMALL[kind]
    if kind is methods.FixMatch:
        data = replace(data, augment=methods.Augment(shift=1.0, rotate=5.0))
    if kind in (methods.CoTrainingGAN, methods.ImprovedGAN):  # Perceptrons compile sooner.
        method = replace(method, generator=nets.MlpGenerator(hidden=(8,)))
    if kind is methods.CbnCgan:
        # Its norms cancel some biases, and Adam makes whole steps of their gradients' rounding.
        method = replace(method, discriminator_optimiser=methods.Adam(rate=1e-6))
        batch = BatchSizes(labelled=30, generated=31)  # Enough of a class for its statistics.
    experiment = Experiment(method=method, data=data, batch=batch, steps=4, save_every=4)
    return experiment, source_for(kind, {"x_train": x, "y_train": y})
