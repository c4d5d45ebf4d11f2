"""EnhancedTGAN on SVHN with 1,000 labels, at full length. This needs a GPU."""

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
            vat_radius=3.5,
        ),
        data=Data(source="tfds:svhn_cropped", labels_per_class=100, augment=Augment(shift=2.0)),
        steps=200_000,
    )
