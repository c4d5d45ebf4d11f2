"""Self-contained classifiers: StableHLO and ONNX, with the backbone and calibration inside."""

import io
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp

from jaxssl import ops
from jaxssl.backbones import SIDE
from jaxssl.data.feeds import to_float
from jaxssl.data.inputs import require_same_backbone
from jaxssl.serving.calibration import tempered
from jaxssl.serving.predictor import Predictor

EXPORT_VERSION = 1
_IMAGES = (
    "Turn upright by EXIF, put alpha on white, convert to RGB (or to grey, for one channel), and "
    "stretch to the input's height and width with Pillow's bicubic filter."
)


def metadata(predictor: Predictor) -> dict[str, Any]:
    """What a user of the export must know."""
    about = predictor.model.description
    shape = (SIDE, SIDE, 3) if about.backbone else about.shape
    return {
        "format_version": EXPORT_VERSION,
        "classes": about.classes,
        "input_shape": shape,
        "input_dtype": "uint8" if len(shape) == 3 else "float32",
        "preprocessing": _IMAGES if len(shape) == 3 else "None.",
    }


def stablehlo(predictor: Predictor) -> bytes:
    """A zip archive of model.json, and model.stablehlo for `jax.export.deserialize`."""
    about, (count,) = metadata(predictor), jax.export.symbolic_shape("n")
    x = jax.ShapeDtypeStruct((count, *about["input_shape"]), about["input_dtype"])
    with ops.plain(), _without_source_paths():
        function = jax.jit(_classifier(predictor))
        exported = jax.export.export(function, platforms=("cpu", "cuda", "tpu"))(x)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model.json", json.dumps(about, indent=2))
        archive.writestr("model.stablehlo", bytes(exported.serialize()))
    return file.getvalue()


def onnx(predictor: Predictor) -> bytes:
    """An ONNX model, with the JSON of `metadata` as its property "jaxssl"."""
    from jaxssl.serving.onnx_graph import to_onnx

    about = metadata(predictor)
    with ops.plain():
        model = to_onnx(_classifier(predictor), about["input_shape"], about["input_dtype"])
    model.metadata_props.add(key="jaxssl", value=json.dumps(about))
    return model.SerializeToString()


@contextmanager
def _without_source_paths() -> Iterator[None]:
    """JAX would record in the export where each operation's code lies on this machine."""
    name = "jax_traceback_in_locations_limit"
    before = getattr(jax.config, name)
    jax.config.update(name, 0)
    try:
        yield
    finally:
        jax.config.update(name, before)


def _classifier(predictor: Predictor) -> Callable[[jax.Array], jax.Array]:
    """From a batch as `metadata` describes it to probabilities."""
    model, about, backbone = predictor.model, predictor.model.description, None
    if about.backbone:
        from jaxssl.backbones.pretrained import load_backbone

        require_same_backbone(about)
        backbone = load_backbone(about.backbone)

    def classify(x: jax.Array) -> jax.Array:
        x = backbone(x) if backbone else to_float(x)
        p = model.method.predict(model.state, about.scaled(x)).astype(jnp.float32)
        return tempered(p, predictor.calibration.temperature) if predictor.calibration else p

    return classify
