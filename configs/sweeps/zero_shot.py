"""f-CLSWGAN against f-WGRAN, each as in the papers and with the ridge regression.

On FLO, or with --config awa_wgran, cub_wgran or sun_wgran. The published figures are of ResNet-101
features at the best epoch.
"""

from jaxssl.config.files import shipped
from jaxssl.config.sweep import Sweep, Variant

PUBLISHED = {
    "flo_wgran": {"clswgan": 67.2, "wgran": 68.4},
    "awa_wgran": {"clswgan": 68.2, "wgran": 69.2},
    "cub_wgran": {"clswgan": 57.3, "wgran": 57.4},
    "sun_wgran": {"clswgan": 60.8, "wgran": 61.7},
}


def build(config: str = "flo_wgran") -> Sweep:
    base = shipped(config)
    return Sweep(
        variants={
            "clswgan": Variant(base, {"method.weights.reconstruction": 0.0}),
            "wgran": Variant(base),
        },
        grid={"method.ridge": (None, 0.05)},
        metrics=("zsl_accuracy", "gzsl_unseen", "gzsl_seen", "gzsl_h"),
        published={(name, None): value for name, value in PUBLISHED.get(config, {}).items()},
    )
