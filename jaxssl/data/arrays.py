"""From arrays as users save them to the one form that training takes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from jaxssl.errors import UserError
from jaxssl.types import UNLABELLED

Layout = Literal["auto", "nhwc", "nchw"]
Label = int | str

_PIXEL_RANGES = (0, 1), (-1, 1), (0, 255)
_CHANNEL_COUNTS = 1, 3, 4


@dataclass(frozen=True)
class Split:
    """Images as uint8 (n, height, width, channels), or features as float32 (n, features)."""

    x: np.ndarray
    y: np.ndarray  # int32 indices into the classes, or UNLABELLED.

    def take(self, rows: np.ndarray) -> "Split":
        """A copy of some rows."""
        return Split(self.x[rows], self.y[rows])


@dataclass(frozen=True, kw_only=True)
class Source:
    """A data set with every label that it came with."""

    train: Split
    test: Split | None
    classes: tuple[Label, ...]  # The user's own values.
    pixel_range: tuple[int, int] | None  # What the user's images spanned; None for features.


def from_arrays(arrays: dict[str, np.ndarray], layout: Layout = "auto") -> Source:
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
    inputs = {name: _arrange(f"x_{name}", arrays[f"x_{name}"], layout) for name in names}
    if len({x.shape[1:] for x in inputs.values()}) > 1:
        shapes = " but ".join(f"x_{name} {x.shape[1:]}" for name, x in inputs.items())
        raise UserError(f"the examples differ in shape: {shapes}.\nSave both in one shape.")
    labels = {name: _labels(f"y_{name}", arrays[f"y_{name}"]) for name in names}
    classes = _classes(labels)
    index = {label: i for i, label in enumerate(classes)} | {None: UNLABELLED}
    pixel_range = _pixel_range(inputs) if inputs["train"].ndim == 4 else None
    splits = {
        name: Split(
            _convert(inputs[name], pixel_range),
            np.array([index[label] for label in labels[name]], np.int32),
        )
        for name in names
    }
    return Source(
        train=splits["train"], test=splits.get("test"), classes=classes, pixel_range=pixel_range
    )


def _arrange(name: str, x: np.ndarray, layout: Layout) -> np.ndarray:
    """Put the channels of images last."""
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


def _pixel_range(inputs: dict[str, np.ndarray]) -> tuple[int, int]:
    """The range that the training images use. The test images must agree."""

    def narrowest(name: str, x: np.ndarray) -> tuple[int, int]:
        least, most = float(x.min()), float(x.max())
        for low, high in _PIXEL_RANGES[2:] if x.dtype.kind in "ui" else _PIXEL_RANGES:
            slack = (high - low) / 510  # Half a grey level, for rounding.
            if low - slack < least and most < high + slack:
                return low, high
        raise UserError(
            f"the pixels of x_{name} run from {least:g} to {most:g}.\n"
            "Save them as uint8, or as floats in 0..1, -1..1 or 0..255."
        )

    ranges = {name: narrowest(name, x) for name, x in inputs.items()}
    train, test = ranges["train"], ranges.get("test", ranges["train"])
    if test != train and (train, test) != ((-1, 1), (0, 1)):
        raise UserError(
            f"the pixels of x_train lie in {train[0]}..{train[1]}, but those of x_test in "
            f"{test[0]}..{test[1]}.\nSave both on one scale."
        )
    return train


def _convert(x: np.ndarray, pixel_range: tuple[int, int] | None) -> np.ndarray:
    if pixel_range is None:
        return np.ascontiguousarray(x, np.float32)
    if x.dtype != np.uint8:
        low, high = pixel_range
        x = x.astype(np.float32)
        x -= low
        x *= 255 / (high - low)
        x.round(out=x)
    return np.ascontiguousarray(x, np.uint8)


def _labels(name: str, y: np.ndarray) -> list[Label | None]:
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


def _classes(labels: dict[str, list[Label | None]]) -> tuple[Label, ...]:
    classes = sorted({label for label in labels["train"] if label is not None})
    if len(classes) < 2:
        raise UserError(
            f"y_train has the classes {classes}, but training needs two or more.\n"
            "-1 means unlabelled, so give every class another value."
        )
    if unknown := set(labels.get("test", [])) - {*classes, None}:
        raise UserError(
            f"class {min(unknown, key=str)!r} is in y_test but not in y_train.\n"
            "Label training examples of it, or remove it from the test set."
        )
    return tuple(classes)
