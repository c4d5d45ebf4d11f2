"""The one place that imports TensorFlow, which serves only TFDS and the streaming feed."""

import os
from functools import cache
from typing import Any

from jaxssl.errors import UserError


@cache
def import_tensorflow() -> Any:
    """TensorFlow, quiet, with no accelerator and no look-up of cloud credentials."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("NO_GCE_CHECK", "true")
    try:
        import tensorflow as tf
    except ImportError as error:
        raise UserError(
            f"TFDS and the streaming feed need TensorFlow, which cannot be imported: {error}\n"
            "Install tensorflow-cpu, or use an .npz file with --data.feed resident."
        ) from None
    tf.config.set_visible_devices([], "GPU")  # Or it reserves the memory that JAX needs.
    return tf
