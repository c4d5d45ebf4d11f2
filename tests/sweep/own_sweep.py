"""A sweep over the method of tests/train/own_method.py, with variants that fail."""

from pathlib import Path

from jaxssl.config.files import shipped
from jaxssl.config.sweep import Sweep, Variant


def build():
    base = shipped(str(Path(__file__).parents[1] / "train" / "own_method.py"))
    return Sweep(
        variants={
            "base": Variant(base),
            "nan": Variant(base, {"method.nan_loss_at": 3}),
            "slow_1": Variant(base, {"method.optimiser.rate": 0.003}),
        },
        grid={"data.labels_per_class": (2, 50)},
        seeds=2,
        published={("base", 50): 1.5},
    )
