"""EnhancedTGAN on MNIST with 100 labels, sized for 2 cores.

For the paper's length:
--steps 200000 --batch.labelled 32 --batch.unlabelled 128 --batch.generated 100
"""

from jaxssl.config.experiment import Experiment
from jaxssl.data.augment import Augment
from jaxssl.data.dataset import Data
from jaxssl.methods import Adam, EnhancedTGAN, Weights
from jaxssl.nets import ConvClassifier, MlpDiscriminator, MlpGenerator
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=EnhancedTGAN(
            generator=MlpGenerator(activation="relu", offset=-2.0),
            discriminator=MlpDiscriminator(input_noise=0.2, hidden_noise=0.15),
            classifier=ConvClassifier(plan="mnist", slope=0.0, dropout=0.15),
            weights=Weights(
                real_labelled=0.02,
                real_pseudo=0.98,
                fake_generated=0.9,
                fake_pseudo=0.1,
                consistency=4.0,
                balance=0.3,
                feature=0.05,
            ),
            generator_optimiser=Adam(rate=1e-3, beta1=0.5, decay_from=0.7),
            discriminator_optimiser=Adam(rate=1e-3, beta1=0.5, decay_from=0.7),
            classifier_optimiser=Adam(rate=5e-3, decay_from=0.4),
            latent_size=32,
            vat_radius=2.0,
            generated_from=0.3,
        ),
        data=Data(
            source="tfds:mnist",
            labels_per_class=10,
            augment=Augment(
                shift=2.0, rotate=12.0, stretch=0.12, shear=0.2, elastic=1.5, border="constant"
            ),
        ),
        batch=BatchSizes(labelled=16, unlabelled=64, generated=30),
        steps=4200,
    )
