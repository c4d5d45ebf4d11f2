"""FixMatch on MNIST with 100 labels and the classifier of mnist_etgan, sized for 2 cores.

The paper has no MNIST run. For its length:
--steps 1048576 --batch.labelled 64 --batch.unlabelled 448
"""

from jaxssl.config.experiment import Experiment
from jaxssl.data.augment import Augment
from jaxssl.data.dataset import Data
from jaxssl.data.strong import StrongAugment
from jaxssl.methods import Adam, FixMatch, FixMatchWeights, PseudoLabels
from jaxssl.nets import ConvClassifier
from jaxssl.types import BatchSizes


def build() -> Experiment:
    warp = Augment(shift=2.0, rotate=15.0, stretch=0.15, shear=0.25, elastic=2.0, border="constant")
    return Experiment(
        method=FixMatch(
            classifier=ConvClassifier(plan="mnist", slope=0.0, dropout=0.0),
            weights=FixMatchWeights(balance=0.3),
            classifier_optimiser=Adam(rate=5e-3, decay_from=0.4),
            pseudo_labels=PseudoLabels(
                momentum=0.99, strong=StrongAugment(colour=0.0, warp=warp, cutout=0.4, fill=0.0)
            ),
        ),
        data=Data(
            source="tfds:mnist",
            labels_per_class=10,
            augment=Augment(shift=1.5, rotate=8.0, stretch=0.08, shear=0.1, border="constant"),
        ),
        batch=BatchSizes(labelled=16, unlabelled=64),
        steps=5000,
    )
