"""The methods: hyperparameters and pure functions, one file each."""

from jaxssl.data.augment import Augment
from jaxssl.data.strong import StrongAugment
from jaxssl.methods.cbn_cgan import CbnCgan, CbnWeights
from jaxssl.methods.ctgan import CoTrainingGAN, CoTrainingWeights
from jaxssl.methods.etgan import EnhancedTGAN
from jaxssl.methods.etgan_weights import Weights
from jaxssl.methods.fixmatch import FixMatch, FixMatchWeights
from jaxssl.methods.improved_gan import ImprovedGAN, ImprovedWeights
from jaxssl.methods.optimisers import Adam, Sgd
from jaxssl.methods.pseudo_labelling import PseudoLabels
from jaxssl.methods.supervised import Supervised

METHODS = CbnCgan, CoTrainingGAN, EnhancedTGAN, FixMatch, ImprovedGAN, Supervised

__all__ = [  # What config.json may name.
    "Adam",
    "Augment",
    "CbnCgan",
    "CbnWeights",
    "CoTrainingGAN",
    "CoTrainingWeights",
    "EnhancedTGAN",
    "FixMatch",
    "FixMatchWeights",
    "ImprovedGAN",
    "ImprovedWeights",
    "PseudoLabels",
    "Sgd",
    "StrongAugment",
    "Supervised",
    "Weights",
]
