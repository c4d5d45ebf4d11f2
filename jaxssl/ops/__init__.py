"""Fast primitives, each with a plain twin. Only this package knows the back end.

Feature maps are (height, width, batch, channels). With space in front, a transform over space
moves long contiguous rows, and `(batch, channels)` arrays broadcast over a map as they are.
"""

from jaxssl.ops.backend import activation_dtype, plain, seal
from jaxssl.ops.convolution import Maps, Padding, conv, conv_transpose, upsample_and_conv
from jaxssl.ops.noise import Noise
from jaxssl.ops.norm import moments, scale_and_pool
from jaxssl.ops.sharding import split_batch
from jaxssl.ops.tiles import WHOLE, Grid, grid_for

__all__ = [
    "WHOLE",
    "Grid",
    "Maps",
    "Noise",
    "Padding",
    "activation_dtype",
    "conv",
    "conv_transpose",
    "grid_for",
    "moments",
    "plain",
    "scale_and_pool",
    "seal",
    "split_batch",
    "upsample_and_conv",
]
