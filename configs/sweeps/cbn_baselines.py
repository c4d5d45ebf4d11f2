"""CBN-CGAN against its paper's three networks, on all of MNIST's labels."""

from jaxssl.config.files import shipped
from jaxssl.config.sweep import Sweep, Variant

PUBLISHED = {"cbn": 0.57, "dcgan": 1.14, "cgan": 1.43, "cnn": 1.64}  # 100 minus its accuracy.


def build(config: str = "mnist_cbn_cgan") -> Sweep:
    base = shipped(config)
    return Sweep(
        variants={name: Variant(base, {"method.variant": name}) for name in PUBLISHED},
        published=PUBLISHED if config == "mnist_cbn_cgan" else {},
    )
