"""Which terms of EnhancedTGAN matter.

On MNIST, or with --config cifar_etgan on the paper's data, which needs a GPU.
"""

from jaxssl.config.files import shipped
from jaxssl.config.sweep import Sweep, Variant

GENERATOR = "fool feature semantic"
DISCRIMINATOR = "real_labelled real_pseudo fake_generated fake_pseudo"
LEFT_OUT = {
    "full": "",
    "no_gan": f"{GENERATOR} {DISCRIMINATOR} generated adversarial",
    "no_consistency": "consistency",
    "no_vat": "vat",
    "no_feature": "feature",
    "no_semantic": "semantic",
    "neither": "feature semantic",
}
PUBLISHED = {
    "mnist_etgan": {"full": 0.42},
    "svhn_etgan": {"full": 2.97},
    "cifar_etgan": {"full": 9.42, "no_gan": 11.92, "no_consistency": 11.47, "no_vat": 12.03},
    "facescrub_etgan": {"full": 16.08},
}


def build(config: str = "mnist_etgan") -> Sweep:
    base = shipped(config)
    return Sweep(
        variants={
            name: Variant(base, {f"method.weights.{term}": 0.0 for term in terms.split()})
            for name, terms in LEFT_OUT.items()
        },
        metrics=("test_error", "sample_accuracy"),
        published=PUBLISHED.get(config, {}),
    )
