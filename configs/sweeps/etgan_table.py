"""EnhancedTGAN against TripleGAN*, with few labels and with all.

On MNIST, or with --config svhn_etgan, cifar_etgan or facescrub_etgan, which need a GPU.
"""

from dataclasses import replace
from itertools import product

from jaxssl.config.files import shipped, shipped_configs
from jaxssl.config.sweep import Sweep, Variant
from jaxssl.methods.variants import as_triplegan

PUBLISHED = {  # TripleGAN* with few and all labels, then EnhancedTGAN.
    "mnist_etgan": (0.81, 0.31, 0.42, 0.27),
    "svhn_etgan": (4.53, 2.94, 2.97, 2.23),
    "cifar_etgan": (14.65, 6.64, 9.42, 4.80),
    "facescrub_etgan": (18.23, 5.43, 16.08, 4.29),
}


def build(config: str = "mnist_etgan") -> Sweep:
    enhanced, sibling = shipped(config), config.replace("_etgan", "_triplegan")
    if sibling != config and sibling in shipped_configs():
        plain = replace(enhanced, method=shipped(sibling).method)
    else:
        plain = replace(enhanced, method=as_triplegan(enhanced.method))
    variants = {"triplegan": Variant(plain), "etgan": Variant(enhanced)}
    labels = enhanced.data.labels_per_class, "all"
    return Sweep(
        variants=variants,
        grid={"data.labels_per_class": labels},
        seeds=10,
        published=dict(zip(product(variants, labels), PUBLISHED.get(config, ()), strict=False)),
    )
