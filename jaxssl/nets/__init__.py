"""Networks, as pure Flax modules.

A module's fields are its hyperparameters. What depends on the data, such as the class count,
is an argument of the call. Each network computes in the dtype of its input.
"""

from jaxssl.nets.class_discriminators import NoisyClassifier, StridedClassifier
from jaxssl.nets.classifiers import ConvClassifier, MlpClassifier, WideResNet
from jaxssl.nets.conditional import CbnDiscriminator, CbnGenerator
from jaxssl.nets.discriminators import ConvDiscriminator, MlpDiscriminator
from jaxssl.nets.features import FeatureCritic, FeatureGenerator, Reconstructor
from jaxssl.nets.generators import ConvGenerator, MlpGenerator, UpsamplingGenerator

__all__ = [  # What config.json may name.
    "CbnDiscriminator",
    "CbnGenerator",
    "ConvClassifier",
    "ConvDiscriminator",
    "ConvGenerator",
    "FeatureCritic",
    "FeatureGenerator",
    "MlpClassifier",
    "MlpDiscriminator",
    "MlpGenerator",
    "NoisyClassifier",
    "Reconstructor",
    "StridedClassifier",
    "UpsamplingGenerator",
    "WideResNet",
]
