"""MNIST with 100 labels, from scratch, in under 5 minutes of a CPU. It has no generator."""

from jaxssl.config.experiment import Experiment
from jaxssl.data.augment import Augment
from jaxssl.data.dataset import Data
from jaxssl.data.strong import StrongAugment
from jaxssl.methods import Adam, SelfTraining, SelfTrainingWeights
from jaxssl.nets import ConvClassifier
from jaxssl.types import BatchSizes


def build() -> Experiment:
    warp = Augment(shift=2.0, rotate=15.0, stretch=0.15, shear=0.25, elastic=2.0, border="constant")
    return Experiment(
        method=SelfTraining(
            classifier=ConvClassifier(plan="strided", slope=0.0, dropout=0.0, identity=True),
            classifier_optimiser=Adam(rate=3e-3, decay_from=0.4),
            average_decay=0.97,
            weights=SelfTrainingWeights(balance=0.15),
            strong=StrongAugment(colour=0.0, warp=warp, cutout=0.2, fill=0.0),
            unlabelled_from=0.05,
        ),
        data=Data(source="tfds:mnist", labels_per_class=10),
        batch=BatchSizes(labelled=16, unlabelled=64),
        steps=5000,
    )
