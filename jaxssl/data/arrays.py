"""From arrays as users save them to the one form that training takes."""

import hashlib
from itertools import chain
from typing import Literal

import numpy as np

from jaxssl.data.attributes import Attributes
from jaxssl.data.splits import Label, Source, Split, classes_of, indices
from jaxssl.errors import UserError
from jaxssl.types import UNLABELLED

Layout = Literal["auto", "nhwc", "nchw"]
PixelRange = tuple[int, int]

_PIXEL_RANGES = (0, 1), (-1, 1), (0, 255)
_CHANNEL_COUNTS = 1, 3, 4


def from_arrays(
    arrays: dict[str, np.ndarray], layout: Layout = "auto", attributes: Attributes | None = None
) -> Source:
    """Check and convert `x_train`, `y_train` and, if there, `x_test` and `y_test`."""
    names = ["train", "test"] if arrays.keys() & {"x_test", "y_test"} else ["train"]
    if "x_test" in arrays:  # Test images may come without labels.
        arrays = {"y_test": np.full(arrays["x_test"].shape[:1], UNLABELLED)} | arrays
    for name in names:
        x, y = arrays.get(f"x_{name}"), arrays.get(f"y_{name}")
        if x is None or y is None or not y.ndim or x.shape[:1] != y.shape[:1]:
            found = ", ".join(f"{key} {value.shape}" for key, value in arrays.items()) or "nothing"
            raise UserError(f"x_{name} and y_{name} are needed, of equal length. Found: {found}.")
    names = [name for name in names if name == "train" or len(arrays["x_test"])]
    inputs = {name: arrange(f"x_{name}", arrays[f"x_{name}"], layout) for name in names}
    if len({x.shape[1:] for x in inputs.values()}) > 1:
        shapes = " but ".join(f"x_{name} {x.shape[1:]}" for name, x in inputs.items())
        raise UserError(f"the examples differ in shape: {shapes}.\nSave both in one shape.")
    labels = {name: read_labels(f"y_{name}", arrays[f"y_{name}"]) for name in names}
    described = attributes.classes(chain(*labels.values())) if attributes else ()
    classes = classes_of(labels["train"], labels.get("test", []), described)
    pixel_range = pixel_range_of("x_train", inputs["train"]) if inputs["train"].ndim == 4 else None
    splits, contents = {}, hashlib.sha256()
    for name, x in inputs.items():
        x = convert(f"x_{name}", x, pixel_range)
        splits[name] = Split(x, indices(labels[name], classes))
        contents.update(x.data)
    return Source(
        train=splits["train"],
        test=splits.get("test"),
        classes=classes,
        pixel_range=pixel_range,
        contents=contents.hexdigest(),
    )


def arrange(name: str, x: np.ndarray, layout: Layout) -> np.ndarray:
    """Check examples, and put the channels of images last."""
    if x.dtype.kind not in "buif" or x.ndim not in (2, 3, 4) or not x.size:
        raise UserError(
            f"{name} is {x.dtype} of shape {x.shape}.\n"
            "Save numbers: a row of features or an image for each example."
        )
    if not np.isfinite([x.min(), x.max()]).all():
        raise UserError(f"{name} holds NaN or infinity.\nRemove or fill in those examples.")
    if x.ndim < 4:
        return x[..., None] if x.ndim == 3 else x
    first, last = (x.shape[axis] in _CHANNEL_COUNTS for axis in (1, 3))
    if layout == "auto" and first == last:
        raise UserError(
            f"{name} has shape {x.shape}, so its channels could be axis 1 or axis 3.\n"
            "Pass --data.layout nhwc or --data.layout nchw."
        )
    return np.moveaxis(x, 1, 3) if layout == "nchw" or (layout == "auto" and first) else x


def pixel_range_of(name: str, x: np.ndarray) -> PixelRange:
    """The narrowest of the usual ranges that holds the pixels."""
    least, most = float(x.min()), float(x.max())
    for low, high in _PIXEL_RANGES[2:] if x.dtype.kind in "ui" else _PIXEL_RANGES:
        slack = (high - low) / 510  # Half a grey level, for rounding.
        if low - slack < least and most < high + slack:
            return low, high
    raise UserError(
        f"the pixels of {name} run from {least:g} to {most:g}.\n"
        "Save them as uint8, or as floats in 0..1, -1..1 or 0..255."
    )


def convert(name: str, x: np.ndarray, pixel_range: PixelRange | None) -> np.ndarray:
    """Features as float32, or images as uint8. Floats must suit the training images' range."""
    if x.ndim == 2:
        return np.ascontiguousarray(x, np.float32)
    found = pixel_range_of(name, x)
    if x.dtype.kind in "ui":
        return np.ascontiguousarray(x, np.uint8)
    low, high = pixel_range or found
    if found != (low, high) and (found, low) != ((0, 1), -1) and x.any():
        raise UserError(
            f"the pixels of x_train lie in {low}..{high}, but those of {name} in "
            f"{found[0]}..{found[1]}.\nSave both on one scale."
        )
    x = x.astype(np.float32)
    x -= low
    x *= 255 / (high - low)
    return np.ascontiguousarray(x.round(out=x), np.uint8)


def read_labels(name: str, y: np.ndarray) -> list[Label | None]:
    """The user's label for each row, or None."""
    if y.ndim == 2 and y.shape[1] > 1 and y.dtype.kind in "buif":
        wrong = ((y != 0) & (y != 1)).any(axis=1) | (y.sum(axis=1) > 1)
        if wrong.any():
            raise UserError(
                f"row {wrong.argmax()} of {name} is not one-hot.\n"
                "Give each row a single 1, or only zeros if it is unlabelled."
            )
        y = np.where(y.any(axis=1), y.argmax(axis=1), UNLABELLED)
    if y.size != len(y) or y.dtype.kind not in "buifSU":
        raise UserError(f"{name} is {y.dtype} of shape {y.shape}.\nSave one label for each row.")
    y = y.reshape(-1)
    if y.dtype.kind in "SU":
        text = np.char.strip(np.char.decode(y, "utf-8") if y.dtype.kind == "S" else y)
        return [None if label in ("", "-1") else label for label in text.tolist()]
    if y.dtype.kind == "f" and (broken := ~np.isfinite(y) | (y != y.round())).any():
        raise UserError(
            f"row {broken.argmax()} of {name} is {y[broken.argmax()]}.\n"
            "Use whole numbers for classes, and -1 for unlabelled rows."
        )
    missing = UNLABELLED
    if y.dtype.kind == "u":  # In an unsigned array, -1 has wrapped to the largest value.
        missing = np.iinfo(y.dtype).max
        if missing in y and missing - 1 in y:
            raise UserError(
                f"{missing} in {name} ({y.dtype}) could be a class or a wrapped -1.\n"
                "Save the labels as a signed type."
            )
    return [None if label == missing else int(label) for label in y.tolist()]
