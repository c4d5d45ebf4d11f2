"""The variants of etgan_ablation on 8x8 digits, which need no download."""

from jaxssl.config.files import find_sweep, load_sweep
from jaxssl.config.sweep import Sweep


def build(config: str = "digits_etgan") -> Sweep:
    return load_sweep(find_sweep("etgan_ablation"), config)
