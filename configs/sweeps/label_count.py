"""The co-training GAN against SGAN, from 10 to 2,000 labels a class. This needs a GPU.

On CIFAR-10, or with --config svhn_ctgan on SVHN. The paper's figures are on another split.
"""

from dataclasses import replace

from jaxssl.config.files import shipped
from jaxssl.config.sweep import Sweep, Variant

PUBLISHED = {  # 100 minus the paper's accuracy.
    "cifar_ctgan": {("sgan", 10): 58.9, ("ctgan", 10): 52.4},
    "svhn_ctgan": {("ctgan", 100): 22.3},
}


def build(config: str = "cifar_ctgan") -> Sweep:
    base = shipped(config)
    sgan = replace(base, method=shipped("cifar_sgan").method)  # Same data, batches and length.
    return Sweep(
        variants={"sgan": Variant(sgan), "ctgan": Variant(base)},
        grid={"data.labels_per_class": (10, 100, 250, 500, 1000, 2000)},
        published=PUBLISHED.get(config, {}),
    )
