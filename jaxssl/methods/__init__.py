"""The methods: hyperparameters and pure functions, one file each."""

from jaxssl.data.augment import Augment
from jaxssl.data.strong import StrongAugment
from jaxssl.methods.cbn_cgan import CbnCgan, CbnWeights
from jaxssl.methods.ctgan import CoTrainingGAN, CoTrainingWeights
from jaxssl.methods.etgan import EnhancedTGAN
from jaxssl.methods.etgan_weights import Weights
from jaxssl.methods.fixmatch import FixMatch, FixMatchWeights
from jaxssl.methods.improved_gan import ImprovedGAN, ImprovedWeights
from jaxssl.methods.mixture import Mixture
from jaxssl.methods.optimisers import Adam, Muon, Sgd
from jaxssl.methods.pseudo_labelling import PseudoLabels
from jaxssl.methods.self_training import SelfTraining, SelfTrainingWeights
from jaxssl.methods.softmax import SoftmaxTraining
from jaxssl.methods.supervised import Supervised
from jaxssl.methods.wgran import Wgran, WgranWeights

METHODS = (
    CbnCgan,
    CoTrainingGAN,
    EnhancedTGAN,
    FixMatch,
    ImprovedGAN,
    Mixture,
    SelfTraining,
    Supervised,
    Wgran,
)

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
    "Mixture",
    "Muon",
    "PseudoLabels",
    "SelfTraining",
    "SelfTrainingWeights",
    "Sgd",
    "SoftmaxTraining",
    "StrongAugment",
    "Supervised",
    "Weights",
    "Wgran",
    "WgranWeights",
]
