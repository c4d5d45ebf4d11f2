"""FixMatch on CIFAR-10 with 4,000 labels and a Wide ResNet-28-2.

At full length. This needs a GPU.
"""

from jaxssl.config.experiment import Experiment
from jaxssl.data.augment import Augment
from jaxssl.data.dataset import Data
from jaxssl.methods import FixMatch
from jaxssl.nets import WideResNet
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=FixMatch(classifier=WideResNet(depth=28, widen=2)),
        data=Data(
            source="tfds:cifar10", labels_per_class=400, augment=Augment(shift=4.0, flip=True)
        ),
        batch=BatchSizes(labelled=64, unlabelled=448),
        steps=2**20,
    )
