"""EnhancedTGAN on FaceScrub's 100 largest classes with 20 labels each. This needs a GPU.

FaceScrub has no public download. Put your cropped faces in facescrub/, a folder for each person,
or pass --data.source.
"""

from jaxssl.config.experiment import Experiment
from jaxssl.data.augment import Augment
from jaxssl.data.dataset import Data
from jaxssl.methods import EnhancedTGAN
from jaxssl.nets import ConvClassifier, ConvDiscriminator, ConvGenerator


def build() -> Experiment:
    return Experiment(
        method=EnhancedTGAN(
            generator=ConvGenerator(channels=(512, 256, 128, 64)),
            discriminator=ConvDiscriminator(stages=(16, 32, 64)),
            classifier=ConvClassifier(plan="faces"),
            vat_radius=3.5,
        ),
        data=Data(
            source="facescrub",
            size=(64, 64),
            largest_classes=100,
            labels_per_class=20,
            augment=Augment(shift=2.0, flip=True),
        ),
        steps=200_000,
    )
