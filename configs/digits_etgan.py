"""EnhancedTGAN on scikit-learn's 8x8 digits with 5 labels a class: the demo, sized for 2 cores.

The paper has no such run. For its length elsewhere: --steps 200000
"""

from jaxssl.config.experiment import Experiment
from jaxssl.data.augment import Augment
from jaxssl.data.dataset import Data
from jaxssl.methods import Adam, EnhancedTGAN, Weights
from jaxssl.nets import MlpClassifier, MlpDiscriminator, MlpGenerator
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=EnhancedTGAN(
            generator=MlpGenerator(hidden=(128, 128), activation="relu"),
            discriminator=MlpDiscriminator(
                hidden=(128, 128), input_noise=0.1, hidden_noise=0.1, learn_gain=True
            ),
            classifier=MlpClassifier(hidden=(256, 128)),
            weights=Weights(real_labelled=0.05, real_pseudo=0.95, consistency=4.0, balance=1.0),
            generator_optimiser=Adam(rate=1e-3, beta1=0.5),
            discriminator_optimiser=Adam(rate=1e-3, beta1=0.5),
            latent_size=16,
            vat_radius=0.7,
        ),
        data=Data(
            source="digits",
            labels_per_class=5,
            augment=Augment(shift=0.5, rotate=10.0, stretch=0.1, shear=0.15, border="constant"),
        ),
        batch=BatchSizes(labelled=32, unlabelled=128, generated=50),
        steps=3000,
    )
