"""Finding a backbone's weights, and running it."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from flax.errors import FlaxError
from jaxtyping import Array, Float, UInt8
from safetensors import SafetensorError
from safetensors.numpy import load_file

from jaxssl.backbones import SIDE, dinov2, resnet
from jaxssl.errors import UserError
from jaxssl.ops.backend import on_cpu

_FILE = "model.safetensors"
_MEAN, _DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


@jax.jit(static_argnums=0)
def _features(network: nn.Module, params: Any, x: Array) -> Any:
    return network.apply({"params": params}, (x.astype(np.float32) - _MEAN) / _DEVIATION)


class Backbone(NamedTuple):
    """A network with its weights."""

    network: nn.Module
    params: Any
    digest: str  # Of the weights' file.
    size: int  # Features for each image.

    def __call__(self, x: UInt8[Any, "n side side 3"]) -> Float[Array, "n size"]:
        return _features(self.network, self.params, x)

    def each(self, images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Each image's features. The next batch is gathered while one is computed."""
        images = iter(images)
        batches = iter(lambda: list(islice(images, _batch_size())), [])
        started = ((self(np.resize(b, (_batch_size(), *b[0].shape))), len(b)) for b in batches)
        for (rows, count), _ in pairwise(chain(started, [(np.empty(0), 0)])):
            yield from np.asarray(rows)[:count]


def _batch_size() -> int:
    """One size for any number of images, so one compilation. A CPU's cache prefers few."""
    return 4 if on_cpu() else 64


@cache
def load_backbone(spec: str) -> Backbone:
    """From a Hugging Face name, a folder that holds model.safetensors, or such a file."""
    path = _find(spec)
    try:
        layers = _layers(load_file(path))
        network, params = (dinov2 if "embeddings" in layers else resnet).build(layers)
        images = jax.ShapeDtypeStruct((_batch_size(), SIDE, SIDE, 3), np.uint8)
        params = jax.device_put(params)
        size = _features.eval_shape(network, params, images).shape[1]
    except (SafetensorError, KeyError, TypeError, ValueError, FlaxError) as error:
        raise UserError(
            f"{path} is not a whole DINOv2, ResNet-50 or ResNet-101 ({type(error).__name__}).\n"
            "Use facebook/dinov2-small, timm/resnet50.tv_in1k or timm/resnet101.tv_in1k."
        ) from None
    with path.open("rb") as file:
        return Backbone(network, params, hashlib.file_digest(file, "sha256").hexdigest()[:16], size)


def _find(spec: str) -> Path:
    path = Path(spec).expanduser()
    if path.exists() or path.is_absolute():
        path = path if path.is_file() else path / _FILE
        if not path.is_file():
            raise UserError(f"{path} does not exist.\nPut the backbone's weights there.")
        return path

    from huggingface_hub import hf_hub_download

    with suppress(OSError, ValueError):  # Weights that are here already need no network call.
        return Path(hf_hub_download(spec, _FILE, local_files_only=True))
    try:
        return Path(hf_hub_download(spec, _FILE))
    except Exception as error:  # The hub and its HTTP client raise many kinds.
        raise UserError(
            f"the weights of {spec} are not on this machine, and their download failed "
            f"({type(error).__name__}).\nEither copy {_FILE} from huggingface.co/{spec} into a "
            "folder and give that folder as the backbone,\nor train without one: --recipe pixels."
        ) from None


def _layers(weights: dict[str, np.ndarray]) -> dict[str, dict[str, np.ndarray]]:
    """PyTorch's flat names and layouts as Flax's, by layer."""
    layers: dict[str, dict[str, np.ndarray]] = {}
    for name, value in weights.items():
        layer, _, part = name.rpartition(".")
        if part == "weight":
            part = "scale" if value.ndim == 1 else "kernel"
            value = value.transpose(2, 3, 1, 0) if value.ndim == 4 else value.T
        layers.setdefault(layer, {})[part] = value.astype(np.float32, copy=False)
    return layers
