"""EnhancedTGAN on CIFAR-10 with 4,000 labels, at full length. This needs a GPU.

For a short run on a CPU: --steps 500 --batch.labelled 16 --batch.unlabelled 32 --batch.generated 20
"""

from jaxssl.config.experiment import Experiment
from jaxssl.data.augment import Augment
from jaxssl.data.dataset import Data
from jaxssl.methods import EnhancedTGAN
from jaxssl.nets import ConvClassifier, ConvDiscriminator, ConvGenerator


def build() -> Experiment:
    return Experiment(
        method=EnhancedTGAN(
            generator=ConvGenerator(),
            discriminator=ConvDiscriminator(),
            classifier=ConvClassifier(plan="cifar"),
            whiten=True,
            vat_radius=8.0,
        ),
        data=Data(
            source="tfds:cifar10", labels_per_class=400, augment=Augment(shift=2.0, flip=True)
        ),
        steps=200_000,
    )
