"""Networks, as pure Flax modules.

A module's fields are its hyperparameters. What depends on the data, such as the class count,
is an argument of the call. Each network computes in the dtype of its input.
"""

from jaxssl.nets.classifiers import ConvClassifier, MlpClassifier
from jaxssl.nets.discriminators import ConvDiscriminator, MlpDiscriminator
from jaxssl.nets.generators import ConvGenerator, MlpGenerator

NETWORKS = (  # What config.json may name.
    ConvClassifier,
    ConvDiscriminator,
    ConvGenerator,
    MlpClassifier,
    MlpDiscriminator,
    MlpGenerator,
)

__all__ = [
    "NETWORKS",
    "ConvClassifier",
    "ConvDiscriminator",
    "ConvGenerator",
    "MlpClassifier",
    "MlpDiscriminator",
    "MlpGenerator",
]
