"""ResNet-50 and ResNet-101 (He et al. 2016), with the layer names of timm and torchvision."""

from functools import reduce
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxssl.nets.layers import Linear, global_mean, to_maps
from jaxssl.ops import Maps


def _max_pool(x: Maps) -> Maps:
    """3x3 with stride 2, on values that are not negative."""
    x = jnp.pad(x, [(1, 1), (1, 1), (0, 0), (0, 0)])
    for axis in (0, 1):
        taps = (lax.slice_in_dim(x, i, x.shape[axis] - 2 + i, 2, axis) for i in range(3))
        x = reduce(jnp.maximum, taps)
    return x


class ResNet(nn.Module):
    """Bottleneck blocks, with each batch norm folded into the convolution before it."""

    blocks: tuple[int, ...]  # In each stage.
    stem: int = 64

    @nn.compact
    def __call__(self, x: Float[Array, "n side side 3"]) -> Float[Array, "n features"]:
        x = _max_pool(nn.relu(Linear(self.stem, 7, 2, name="conv1")(to_maps(x))))
        for stage, count in enumerate(self.blocks):
            for block in range(count):
                name, inner = f"layer{stage + 1}.{block}", self.stem * 2**stage
                stride = 2 if stage and not block else 1
                y = nn.relu(Linear(inner, 1, name=f"{name}.conv1")(x))
                y = nn.relu(Linear(inner, 3, stride, name=f"{name}.conv2")(y))
                if not block:
                    x = Linear(4 * inner, 1, stride, name=f"{name}.downsample.0")(x)
                x = nn.relu(x + Linear(4 * inner, 1, name=f"{name}.conv3")(y))
        return global_mean(x)


def build(layers: dict[str, Any]) -> tuple[nn.Module, Any]:
    """The network and its weights, from a checkpoint's layers."""
    params = {}
    for name in (name for name in layers if "conv" in name or name.endswith("downsample.0")):
        norm = layers[name.replace("conv", "bn").replace("downsample.0", "downsample.1")]
        scale = norm["scale"] / np.sqrt(norm["running_var"] + 1e-5)
        bias = norm["bias"] - norm["running_mean"] * scale
        params[name] = {"kernel": layers[name]["kernel"] * scale, "bias": bias}
    blocks = tuple(
        sum(name.startswith(f"layer{stage}.") and name.endswith("conv3") for name in params)
        for stage in (1, 2, 3, 4)
    )
    if not all(blocks):
        raise KeyError("layer1.0.conv3")
    return ResNet(blocks, len(params["conv1"]["bias"])), params
