"""The one form in which every source reaches training."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from jaxssl.data.rows import StoredRows
from jaxssl.errors import UserError

Label = int | str
Rows = np.ndarray | StoredRows
MOST_CLASSES = 1000


@dataclass(frozen=True)
class Split:
    """Images as uint8 (n, height, width, channels), or features as float32 (n, features)."""

    x: Rows
    y: np.ndarray  # int32 indices into the classes, or UNLABELLED.
    paths: np.ndarray | None = None  # Of the files that the rows came from.

    def take(self, rows: np.ndarray) -> "Split":
        """Some rows. Those on disk stay there."""
        x = self.x.select(rows) if isinstance(self.x, StoredRows) else self.x[rows]
        return Split(x, self.y[rows], None if self.paths is None else self.paths[rows])


@dataclass(frozen=True, kw_only=True)
class ZeroShot:
    """What makes a source one of zero-shot learning. Classes are indices."""

    embeddings: np.ndarray  # A float32 row for each class.
    unseen: tuple[int, ...]  # Those without training examples.
    validation: tuple[int, ...] = ()  # Those that a benchmark sets aside for tuning.
    validation_fault: str | None = None  # Why a benchmark's files give none.


@dataclass(frozen=True, kw_only=True)
class Source:
    """A data set with every label that it came with."""

    train: Split
    test: Split | None
    classes: tuple[Label, ...]  # The user's own values.
    pixel_range: tuple[int, int] | None  # What the user's images spanned; None for features.
    contents: str  # A digest of the examples.
    resized: bool = False  # Whether images of any size were brought to one.
    backbone_digest: str | None = None  # If the rows are a backbone's features of images.
    skipped: dict[str, str] = field(default_factory=dict)  # Unreadable files, and why.
    notes: tuple[str, ...] = ()  # What the user should hear about the reading.
    zero_shot: ZeroShot | None = None


def classes_of(
    train: Iterable[Label | None], test: Iterable[Label | None], described: Iterable[Label] = ()
) -> tuple[Label, ...]:
    """The sorted classes of some labels, if training can use them. None is unlabelled.

    Those that are `described` by attributes need no examples.
    """
    classes = sorted({label for label in train if label is not None})
    if len(classes) < 2:
        raise UserError(
            f"the training labels have the classes {classes}, but two or more are needed.\n"
            "Label examples of each class. A label of -1 means unlabelled."
        )
    classes = sorted({*classes, *described})
    if len(classes) > MOST_CLASSES:
        raise UserError(
            f"there are {len(classes)} classes, but the limit is {MOST_CLASSES}.\n"
            f"Check the labels, or keep the largest with --data.largest-classes {MOST_CLASSES}."
        )
    if unknown := set(test) - {*classes, None}:
        raise UserError(
            f"class {min(unknown, key=str)!r} is in the test set but not in the training set.\n"
            "Label training examples of it, or remove it from the test set."
        )
    return tuple(classes)


def indices(labels: Iterable[Label | None], classes: Iterable[Label]) -> np.ndarray:
    """Each label's place among the classes, or -1 for None."""
    index = {label: i for i, label in enumerate(classes)}
    return np.array([-1 if label is None else index[label] for label in labels], np.int32)
