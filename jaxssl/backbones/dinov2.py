"""DINOv2 (Oquab et al. 2023), with the layer names of its checkpoints on Hugging Face."""

import math
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxssl.backbones import SIDE

_HEAD = 64  # Channels of one attention head, at every model size.
_PATCHES = "embeddings.patch_embeddings.projection"
Tokens = Float[Array, "n tokens channels"]


class Block(nn.Module):
    """Attention and a perceptron. Only the first `queries` tokens come out, if that is set."""

    queries: int | None = None

    @nn.compact
    def __call__(self, x: Tokens, _layer: None = None) -> tuple[Tokens, None]:
        n, _, width = x.shape

        def dense(name: str, x: Array, features: int = width) -> Array:
            return nn.Dense(features, name=name)(x.reshape(-1, x.shape[-1])).reshape(
                n, -1, features
            )

        def heads(name: str, x: Tokens) -> Array:
            y = dense(f"attention.attention.{name}", x)
            return y.reshape(n, -1, width // _HEAD, _HEAD).swapaxes(1, 2)

        def gain(name: str) -> Array:
            return self.param(name, nn.initializers.ones, (width,))

        first = partial(jax.lax.slice_in_dim, start_index=0, limit_index=self.queries, axis=1)
        y, x = nn.LayerNorm(name="norm1")(x), first(x)
        query, key, value = heads("query", first(y)), heads("key", y), heads("value", y)
        scores = (query / math.sqrt(_HEAD)) @ key.swapaxes(2, 3)
        # The softmax is normalised after the product, where there are fewer values.
        weights = jnp.exp(scores - scores.max(axis=-1, keepdims=True))
        y = (weights @ value / weights.sum(axis=-1, keepdims=True)).swapaxes(1, 2)
        x += gain("layer_scale1") * dense("attention.output.dense", y.reshape(x.shape))
        y = dense("mlp.fc1", nn.LayerNorm(name="norm2")(x), 4 * width)
        y *= (1 + jax.lax.erf(y / math.sqrt(2))) / 2  # nn.gelu's erfc takes much longer.
        return x + gain("layer_scale2") * dense("mlp.fc2", y), None


class Dinov2(nn.Module):
    """A vision transformer. Its features are the class token after the last norm."""

    width: int
    depth: int
    patch: int

    @nn.compact
    def __call__(self, x: Float[Array, "n side side 3"]) -> Float[Array, "n width"]:
        n, grid = x.shape[0], SIDE // self.patch
        x = x.reshape(n, grid, self.patch, grid, -1).swapaxes(2, 3).reshape(n * grid**2, -1)
        x = nn.Dense(self.width, name="patches")(x).reshape(n, -1, self.width)
        start = self.param("start", nn.initializers.zeros, (1 + grid**2, self.width))
        x = start + jnp.pad(x, [(0, 0), (1, 0), (0, 0)])
        # A loop compiles in a fraction of the time, which a single prediction would wait for.
        blocks = nn.scan(
            Block, variable_axes={"params": 0}, split_rngs={"params": True}, length=self.depth - 1
        )
        x, _ = blocks(name="blocks")(x, None)
        x, _ = Block(queries=1, name="last")(x)
        return nn.LayerNorm(name="layernorm")(x.reshape(n, -1))


def bicubic(size: int, source: int) -> Float[np.ndarray, "size source"]:
    """PyTorch's bicubic interpolation (a = -0.75, edges repeated), which the weights expect."""
    centre = (np.arange(size)[:, None] + 0.5) * source / size - 0.5
    taps = np.floor(centre) + np.arange(-1, 3)
    d = np.abs(taps - centre)
    weights = np.where(d < 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (((d - 5) * d + 8) * d - 4))
    return np.einsum("it,its->is", weights, np.eye(source)[taps.clip(0, source - 1).astype(int)])


def build(layers: dict[str, Any]) -> tuple[nn.Module, Any]:
    """The network and its weights, from a checkpoint's layers."""
    embeddings, projection = layers["embeddings"], layers[_PATCHES]
    patch, *_, width = projection["kernel"].shape
    first, rest = np.split(embeddings["position_embeddings"][0], [1])
    grid = math.isqrt(len(rest))
    resize = bicubic(SIDE // patch, grid).astype(np.float32)
    rest = resize @ (resize @ rest.reshape(grid, -1)).reshape(-1, grid, width)

    def block(i: int) -> dict[str, Any]:
        prefix = f"encoder.layer.{i}."
        own = {k.removeprefix(prefix): v for k, v in layers.items() if k.startswith(prefix)}
        return {name: layer.get("lambda1", layer) for name, layer in own.items()}

    depth = sum(name.endswith(".norm1") for name in layers)
    params = {
        "patches": projection | {"kernel": projection["kernel"].reshape(-1, width)},
        "start": np.vstack([first + embeddings["cls_token"][0], rest.reshape(-1, width)]),
        "blocks": jax.tree.map(lambda *all: np.stack(all), *map(block, range(depth - 1))),
        "last": block(depth - 1),
        "layernorm": layers["layernorm"],
    }
    return Dinov2(width, depth, patch), params
