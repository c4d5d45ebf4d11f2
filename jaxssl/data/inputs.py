"""New examples for a trained model, read by the rules that its run stored."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxssl.data import pictures
from jaxssl.data.arrays import Layout, arrange, convert, read_labels
from jaxssl.data.dataset import Description
from jaxssl.data.listing import Listing, normal
from jaxssl.data.reading import Reading, skipped_note
from jaxssl.data.rows import StoredRows
from jaxssl.data.sources import open_source
from jaxssl.data.splits import Label, Rows
from jaxssl.errors import UserError, about

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Inputs(NamedTuple):
    """Examples as the user has them."""

    items: list[str] | np.ndarray  # Paths, or an array with channels last.
    labels: Sequence[Label | None]
    notes: Sequence[str] = ()

    @property
    def names(self) -> tuple[str, Sequence[Any]]:
        """The heading and the cells of the column that identifies them."""
        if isinstance(self.items, list):
            return "path", self.items
        return "index", range(len(self.items))


def read_inputs(reading: Reading, shape: tuple[int, ...] = (), *, scored: bool = False) -> Inputs:
    """Of arrays, the test split if there is one. Of files, all; or, if `scored`, that split."""
    opened = open_source(reading.source, reading.encoding, labelled=scored)
    if isinstance(opened, Listing):
        tested = [entry for entry in opened.entries if entry.test and entry.label is not None]
        entries = (scored and tested) or opened.entries
        return Inputs([e.path for e in entries], [e.label for e in entries], opened.notes)
    with about(reading.source):
        key = next((key for key in ("x_test", "x_train", "x") if key in opened), None)
        if key is None:
            raise UserError(
                f"x_test or x_train is needed. Found: {', '.join(opened) or 'nothing'}."
            )
        x, y = arranged(key, opened[key], shape, reading.layout), opened.get(f"y{key[1:]}")
        if not scored or y is None:
            return Inputs(x, [None] * len(x))
        if y.shape[:1] != x.shape[:1]:
            raise UserError(f"{key} has shape {x.shape}, but its labels {y.shape}.")
        return Inputs(x, read_labels(f"y{key[1:]}", y))


def arranged(
    name: str, x: np.ndarray, shape: tuple[int, ...], layout: Layout = "auto"
) -> np.ndarray:
    """With channels last. The model's `shape` settles a layout that would be ambiguous."""
    if len(shape) == 3 and layout == "auto" and x.shape[1:] == shape != (shape[2], *shape[:2]):
        layout = "nhwc"
    return arrange(name, x, layout)


@contextmanager
def as_examples(
    items: list[str] | np.ndarray, description: Description
) -> Iterator[tuple[Rows, dict[int, str]]]:
    """The model's rows for the readable items, and the problems of the rest by their place."""
    shape, takes_images = description.shape, description.pixel_range is not None
    if isinstance(items, np.ndarray):
        items = convert("these examples", items, description.pixel_range)
        if items.shape[1:] == shape:
            yield items, {}
            return
        fits = description.resized and items.ndim == 4 and items.shape[3] <= 4
    else:
        fits = takes_images and (bool(description.backbone) or shape[2] in (1, 3))
    if not fits:
        found = f"have shape {items.shape[1:]}" if isinstance(items, np.ndarray) else "are files"
        raise UserError(
            f"the model takes examples of shape {shape}, but these {found}.\n"
            "Give it arrays like those that it was trained on."
        )
    with tempfile.TemporaryDirectory() as scratch:  # Only training images are worth caching.
        x, problems = _rows(list(items), description, Path(scratch))
        if not len(x):
            skipped = {str(items[i]): reason for i, reason in problems.items()}
            raise UserError(f"no image can be read. {skipped_note(skipped)}")
        yield x, problems


def class_indices(labels: Sequence[Label | None], classes: Sequence[Label]) -> np.ndarray:
    """By name, so that a folder called 7 is the class 7. Unlabelled is -1."""
    index = {normal(str(label)): i for i, label in enumerate(classes)}
    names = [None if label is None else normal(str(label)) for label in labels]
    if unknown := {name for name in names if name is not None and name not in index}:
        raise UserError(
            f"the model has no class {min(unknown)!r}.\nRemove those examples, or train with them."
        )
    return np.array([-1 if name is None else index[name] for name in names], np.int32)


def _rows(items: list[Any], description: Description, scratch: Path) -> tuple[Rows, dict[int, str]]:
    if description.backbone:
        require_same_backbone(description)
        return pictures.features(items, description.backbone)[:2]
    height, width, channels = description.shape
    x, problems, _ = pictures.pixels(items, (height, width), scratch)
    return _grey(x, scratch / "grey") if channels == 1 else x, problems


def _grey(x: StoredRows, path: Path) -> StoredRows:
    """Colour images for a grey model. Those that are grey already keep their values."""
    with path.open("wb") as file:
        file.writelines((chunk @ _LUMA).round().astype(np.uint8).data for chunk in x.chunks())
    return replace(x, path=path, places=np.arange(len(x)), row_shape=(*x.row_shape[:2], 1))


def require_same_backbone(description: Description) -> None:
    """Features of other weights would give wrong classes without a sign."""
    from jaxssl.backbones.pretrained import load_backbone

    if load_backbone(description.backbone).digest != description.backbone_digest:
        raise UserError(
            f"the weights of {description.backbone} have changed since this model was trained.\n"
            "Restore them, or train again."
        )
