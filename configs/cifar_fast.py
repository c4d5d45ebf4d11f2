"""CIFAR-10 with 4,000 labels, from scratch, in well under an hour of a CPU. It has no generator.

For the same recipe on the labels alone: --method.unlabelled-from 1
"""

from jaxssl.config.experiment import Experiment
from jaxssl.data.augment import Augment
from jaxssl.data.dataset import Data
from jaxssl.data.strong import StrongAugment
from jaxssl.methods import Muon, SelfTraining, SelfTrainingWeights
from jaxssl.nets import ConvClassifier
from jaxssl.types import BatchSizes


def build() -> Experiment:
    warp = Augment(shift=3.0, flip=True, rotate=10.0, stretch=0.1)
    return Experiment(
        method=SelfTraining(
            classifier=ConvClassifier(plan="deeper", slope=0.0, dropout=0.0, identity=True),
            classifier_optimiser=Muon(
                rate=0.02, momentum=0.8, weight_decay=0.04, adam_rate=1.2e-3, decay_from=0.1
            ),
            average_decay=0.99,
            weights=SelfTrainingWeights(balance=1.0),
            strong=StrongAugment(colour=0.08, warp=warp, cutout=0.4),
            kept=0.8,
            smoothing=0.1,
            unlabelled_from=0.17,
            first_boost=4.0,
            balance_fades=True,
            mirror=True,
        ),
        data=Data(source="tfds:cifar10", labels_per_class=400, augment=Augment(flip=True)),
        batch=BatchSizes(labelled=32, unlabelled=200),
        steps=5800,
    )
