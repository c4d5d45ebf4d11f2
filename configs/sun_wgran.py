"""f-WGRAN on the SUN attribute scenes, from an xlsa17 folder called SUN.

At full size and length, untuned. A first run with --data.validation 0.2 finds the unseen offset.
"""

from dataclasses import replace

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped


def build() -> Experiment:
    base = shipped("cub_wgran")
    method = replace(base.method, latent_size=102)
    return replace(base, method=method, data=replace(base.data, source="SUN"), steps=9700)
