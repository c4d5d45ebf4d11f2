"""EnhancedTGAN on two moons, with 10 labelled and 1,000 unlabelled points a class.

Sized for 2 cores. The paper gives no length for this run; for its length elsewhere: --steps 200000
"""

from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Data
from jaxssl.methods import Adam, EnhancedTGAN, Weights
from jaxssl.nets import MlpClassifier, MlpDiscriminator, MlpGenerator
from jaxssl.types import BatchSizes


def build() -> Experiment:
    return Experiment(
        method=EnhancedTGAN(
            generator=MlpGenerator(hidden=(64, 64), activation="relu"),
            discriminator=MlpDiscriminator(
                hidden=(64, 64, 64), input_noise=0.02, hidden_noise=0.0, learn_gain=True
            ),
            classifier=MlpClassifier(hidden=(64, 64), batch_norm=False),
            weights=Weights(balance=1.0, feature=0.01, real_labelled=0.05, real_pseudo=0.95),
            generator_optimiser=Adam(rate=1e-3, beta1=0.5, decay_from=0.5),
            discriminator_optimiser=Adam(rate=2e-3, beta1=0.5),
            latent_size=8,
            vat_radius=0.2,
        ),
        data=Data(source="moons", labels_per_class=10),
        batch=BatchSizes(labelled=20, unlabelled=128, generated=100),
        steps=6000,
    )
