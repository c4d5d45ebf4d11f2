"""The data of one run: a source after its label draw and validation split."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from jaxssl.data.augment import Augment
from jaxssl.data.reading import Reading, read_source
from jaxssl.data.sources import location
from jaxssl.data.splits import Label, Source, Split, ZeroShot
from jaxssl.errors import UserError, require_range
from jaxssl.types import UNLABELLED

FEWEST_SEEN = 4  # For zero-shot validation: two classes to train on, and two to hold out.


@dataclass(frozen=True, kw_only=True)
class Data(Reading):
    """Where the examples come from and how they reach the device."""

    labels_per_class: int | Literal["all"] = "all"
    """How many labels of each class the seed draws. The rest are hidden."""
    validation: float = 0.0
    """The fraction of each class that is held out of training and scored at every save.
    Zero-shot data also holds out its validation classes whole, and then has no test set."""
    feed: Literal["auto", "resident", "stream"] = "auto"
    """Keep the data on the device, or stream it through tf.data."""
    standardise: bool = False
    """Whether the method gets each column of features at mean 0 and deviation 1."""
    min_max: bool = False
    """Whether it gets each column from 0 to 1 instead."""
    augment: Augment = Augment()

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "validation", low=0, high=1)
        if self.standardise and self.min_max:
            raise UserError("standardise and min-max are two scalings.\nTurn one of them off.")
        if self.labels_per_class != "all":
            require_range(self, "labels_per_class", low=1)


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a run folder records of its data."""

    shape: tuple[int, ...]
    classes: tuple[Label, ...]
    num_examples: int  # In the training set.
    pixel_range: tuple[int, int] | None
    fingerprint: str  # Of the source's contents, so that a resumed run notices a change.
    location: str  # Where the source was.
    resized: bool = False  # Whether images of any size are brought to the model's.
    backbone: str | None = None  # Whose features of images the examples are.
    backbone_digest: str | None = None
    scaling: tuple[tuple[float, ...], tuple[float, ...]] | None = None  # Centres and units.
    unseen: tuple[int, ...] = ()  # In zero-shot data, the classes that training never met.
    embedding_size: int = 0
    attributes: str | None = None  # Where their table was.

    def scaled(self, x: Any) -> Any:
        """Examples as the method gets them."""
        if not self.scaling:
            return x
        centres, units = np.array(self.scaling, np.float32)
        return (x[:] - centres) / units

    def unscaled(self, x: np.ndarray) -> np.ndarray:
        """The inverse of `scaled`."""
        if not self.scaling:
            return x
        centres, units = np.array(self.scaling, np.float32)
        return x * units + centres


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Hidden labels are gone from `train`, which is all that a feed or a method gets."""

    train: Split
    validation: Split | None
    test: Split | None
    description: Description
    notes: tuple[str, ...] = ()
    embeddings: np.ndarray | None = None  # Of the classes of zero-shot data.

    @property
    def num_labelled(self) -> int:
        """How many training examples show their label."""
        return int((self.train.y != UNLABELLED).sum())


def load_dataset(data: Data, seed: int, source: Source | None = None) -> Dataset:
    """Read the source, unless it is given, and draw its labels."""
    source = source or read_source(data)
    shown, held_out = draw_labels(source, data, seed)
    zero_shot, test = source.zero_shot, source.test and _scorable(source.test)
    unseen = zero_shot.unseen if zero_shot else ()
    if zero_shot and data.validation:  # They play the part of the unseen classes.
        unseen, test = validation_classes(zero_shot, seed)[0], None
        held_out = held_out | np.isin(source.train.y, unseen)
    train = replace(source.train, y=np.where(shown, source.train.y, UNLABELLED).astype(np.int32))
    return Dataset(
        train=train.take(~held_out) if held_out.any() else train,
        validation=source.train.take(held_out) if held_out.any() else None,
        test=test,
        description=Description(
            shape=train.x.shape[1:],
            classes=source.classes,
            num_examples=int((~held_out).sum()),
            pixel_range=source.pixel_range,
            fingerprint=fingerprint(source),
            location=location(data.source),
            resized=source.resized,
            backbone=data.backbone_location,
            backbone_digest=source.backbone_digest,
            scaling=_scaling(train, ~held_out, data),
            unseen=unseen,
            embedding_size=zero_shot.embeddings.shape[1] if zero_shot else 0,
            attributes=data.attributes and location(data.attributes),
        ),
        notes=source.notes,
        embeddings=zero_shot.embeddings if zero_shot else None,
    )


def validation_classes(zero_shot: ZeroShot, seed: int) -> list[tuple[int, ...]]:
    """Sets of seen classes to hold out in turn: a benchmark's own, or else drawn ones.

    A drawn set has as many as there are unseen classes, but at most a quarter of the seen ones.
    """
    seen = np.setdiff1d(np.arange(len(zero_shot.embeddings)), zero_shot.unseen)
    if fault := zero_shot.validation_fault:
        raise UserError(f"validation needs its own classes, but {fault}.\nTrain without it.")
    if len(seen) < FEWEST_SEEN:
        raise UserError(
            f"validation needs {FEWEST_SEEN} classes with examples, but there are {len(seen)}.\n"
            "Train without it."
        )
    count = max(2, min(len(zero_shot.unseen), len(seen) // 4))  # One alone is never confused.
    drawn = np.random.default_rng(seed).permutation(seen)[: len(seen) // count * count]
    sets = np.sort(drawn.reshape(-1, count)).tolist()
    return [zero_shot.validation] if zero_shot.validation else list(map(tuple, sets))


def draw_labels(source: Source, data: Data, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the rows that keep their label, and of those held out for validation.

    Labels come from the front of one shuffle and validation rows from its back. So a seed's
    labels are the same with and without validation, and a larger draw contains a smaller one.
    """
    y = source.train.y
    order = np.random.default_rng(seed).permutation(len(y))
    shuffled = y[order]
    shown, held_out = np.zeros((2, len(y)), bool)
    usable = []
    for index in range(len(source.classes)):
        rows = order[shuffled == index]
        kept = max(1, len(rows) - round(data.validation * len(rows)))
        held_out[rows[kept:]] = True
        usable.append(rows[:kept])
    wanted = None if data.labels_per_class == "all" else data.labels_per_class
    rarest = int(np.argmin([len(rows) or np.inf for rows in usable]))
    if wanted and wanted > (most := len(usable[rarest])):
        outside = " outside the validation split" if data.validation else ""
        raise UserError(
            f"--data.labels-per-class is {wanted}, but class {source.classes[rarest]!r} has only "
            f'{most} labelled examples{outside}.\nUse {most} or fewer, or "all".'
        )
    for rows in usable:
        shown[rows[:wanted]] = True
    return shown, held_out


def _scaling(
    train: Split, rows: np.ndarray, data: Data
) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
    if data.standardise and len(train.x.shape) != 2:
        raise UserError(
            "only rows of features can be standardised.\nPass --data.standardise False."
        )
    if not (data.standardise or data.min_max) or len(train.x.shape) != 2:
        return None  # Pixels run from 0 to 1 as they are.
    x = train.take(rows).x[:]
    if data.min_max:
        centres, spreads = x.min(axis=0), np.ptp(x, axis=0)
    else:
        centres, spreads = x.mean(axis=0, dtype=np.float64), x.std(axis=0, dtype=np.float64)
    # A column that is constant up to rounding would become pure noise.
    units = np.where(spreads > 1e-6 * np.abs(centres), spreads, 1)
    return tuple(centres.tolist()), tuple(units.tolist())


def _scorable(split: Split) -> Split | None:
    labelled = split.y != UNLABELLED
    return split.take(labelled) if labelled.any() else None


def fingerprint(source: Source) -> str:
    """A digest of the examples and their labels."""
    digest = hashlib.sha256(source.contents.encode())
    for split in filter(None, (source.train, source.test)):
        digest.update(split.y.data)
    if source.zero_shot:
        digest.update(source.zero_shot.embeddings.data)
    return digest.hexdigest()[:16]
