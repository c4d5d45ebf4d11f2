"""From an opened source to the examples that training takes: pixels at one size, or features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxssl.data import pictures
from jaxssl.data.arrays import Layout, from_arrays
from jaxssl.data.attributes import Attributes, read_attributes
from jaxssl.data.benchmarks import Arrays
from jaxssl.data.listing import Listing, first_few
from jaxssl.data.sources import open_source
from jaxssl.data.splits import Label, Source, Split, ZeroShot, classes_of, indices
from jaxssl.data.xlsa import Benchmark
from jaxssl.errors import UserError, about, require_range

LARGEST_SIDE = 256  # Of images that train from pixels.


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A source, and how to read it."""

    source: str
    """A folder of images or benchmark files, a CSV, an .npz, tfds:NAME, digits or moons."""
    layout: Layout = "auto"
    """Where the channels of an .npz file's images are, if its shape leaves that open."""
    encoding: str | None = None
    """Of a CSV table. None tells UTF-8, UTF-16 and Windows-1252 apart."""
    size: tuple[int, int] | None = None
    """The height and width to stretch images to. None: for files, their median, at most 64."""
    backbone: str | None = None
    """Train on this network's features of the images: a Hugging Face name, or a folder."""
    largest_classes: int | None = None
    """Keep only this many classes, those with the most labelled examples."""
    attributes: str | None = None
    """For zero-shot learning: a CSV table with a row for each class, seen or not."""

    def __post_init__(self) -> None:
        if self.largest_classes is not None:
            require_range(self, "largest_classes", low=2)
        if self.size and self.backbone:
            raise UserError("a backbone sets the image size itself.\nLeave out --data.size.")
        if self.size:
            _require_size(self.size)

    @property
    def backbone_location(self) -> str | None:
        """The backbone, named so that it is found from any folder."""
        path = Path(self.backbone or "").expanduser()
        return str(path.absolute()) if self.backbone and path.exists() else self.backbone


def read_source(reading: Reading, opened: Arrays | Listing | None = None) -> Source:
    """Check the labels, then decode or extract whatever the cache lacks."""
    opened = open_source(reading.source, reading.encoding) if opened is None else opened
    attributes = _attributes(reading, opened)
    with about(reading.source):
        if isinstance(opened, Listing):
            source = _from_files(reading, opened, attributes)
        else:
            source = from_arrays(opened, reading.layout, attributes)
            source = _with_largest_classes(source, reading.largest_classes)
            source = _from_images(reading, source) if reading.size or reading.backbone else source
            source = source if source.resized else _sized(source)
        return _described(source, attributes) if attributes else source


def skipped_note(skipped: dict[str, str]) -> str:
    """Count and name the files that could not be read."""
    lines = first_few((f"{path}: {reason}" for path, reason in skipped.items()), "\n  ")
    return f"Skipped {len(skipped)} unreadable files:\n  {lines}"


def require_pictures(shape: tuple[int, ...]) -> None:
    """Refuse examples that are not grey or colour images."""
    if len(shape) != 3 or shape[2] > 4:
        raise UserError(
            f"only grey and colour images can be resized or given to a backbone, but each example "
            f"has shape {shape}.\nTrain on them as they are."
        )


def _attributes(reading: Reading, opened: Arrays | Listing) -> Attributes | None:
    found = opened.attributes if isinstance(opened, Benchmark) else None
    if reading.attributes:
        table = read_attributes(Path(reading.attributes).expanduser(), reading.encoding)
        table = table.on_one_scale()
        found = found._replace(embeddings=table.embeddings, notes=table.notes) if found else table
    if found and reading.largest_classes:
        raise UserError("zero-shot data keeps all its classes.\nLeave out --data.largest-classes.")
    labels = None if isinstance(opened, Listing) else opened.get("y_train")
    numbers = labels is not None and labels.dtype.kind not in "SU"
    return found.numbered() if found and numbers else found


def _described(source: Source, attributes: Attributes) -> Source:
    unseen = np.setdiff1d(np.arange(len(source.classes)), source.train.y)
    if not len(unseen):
        raise UserError(
            "every class in the attributes has training examples, so none is unseen.\n"
            "Add a row for each class to recognise without any, or leave the attributes out."
        )
    zero_shot = ZeroShot(
        embeddings=np.stack([attributes.embeddings[name] for name in source.classes]),
        unseen=tuple(unseen.tolist()),
        validation=tuple(sorted(indices(attributes.validation, source.classes).tolist())),
        validation_fault=attributes.validation_fault,
    )
    return replace(source, zero_shot=zero_shot, notes=source.notes + attributes.notes)


def _require_size(size: Sequence[int]) -> None:
    if not 1 <= min(size) <= max(size) <= LARGEST_SIDE:
        raise UserError(
            f"the images would be {size[0]}x{size[1]}, but training from pixels takes sides of "
            f"1 to {LARGEST_SIDE}.\nPass --data.size 64 64, or use `jaxssl fit`."
        )


def _sized(source: Source) -> Source:
    if source.pixel_range:
        _require_size(source.train.x.shape[1:3])
    return source


def _largest(labels: list[Any], count: int | None) -> tuple[set[Label | None], list[str]]:
    """The labels to keep, with None, and a note. Ties go to the first name."""
    sizes = Counter(label for label in labels if label is not None)
    kept = sorted(sizes, key=lambda label: (-sizes[label], label))[:count]
    note = f"Kept the {len(kept)} largest of {len(sizes)} classes."
    return {*kept, None}, [note] if len(kept) < len(sizes) else []


def _with_largest_classes(source: Source, count: int | None) -> Source:
    if count is None or count >= len(source.classes):
        return source
    kept, notes = _largest([None if y < 0 else y for y in source.train.y.tolist()], count)
    order = sorted(int(y) for y in kept if y is not None)

    def reduced(split: Split) -> Split:
        split = split.take(np.isin(split.y, [*order, -1]))
        return replace(split, y=indices((None if y < 0 else y for y in split.y.tolist()), order))

    return replace(
        source,
        train=reduced(source.train),
        test=source.test and reduced(source.test),
        classes=tuple(source.classes[y] for y in order),
        notes=tuple(notes),
    )


def _from_images(reading: Reading, source: Source) -> Source:
    """Arrays go through the same resizing as files."""
    shape, splits = source.train.x.shape[1:], list(filter(None, (source.train, source.test)))
    require_pictures(shape)
    if reading.size == shape[:2]:
        return replace(source, resized=True)
    x = _converted(reading, [image for split in splits for image in split.x[:]]).x
    places = np.split(np.arange(len(x)), [len(source.train.y)])
    train, *test = (Split(x.select(p).loaded(), s.y) for s, p in zip(splits, places, strict=False))
    return replace(source, train=train, test=next(iter(test), None), **_conversion(reading))


def _from_files(reading: Reading, listing: Listing, attributes: Attributes | None) -> Source:
    entries = listing.entries
    kept, notes = _largest([e.label for e in entries if not e.test], reading.largest_classes)
    entries = [entry for entry in entries if entry.label in kept] if notes else entries
    trained, tested = ([e.label for e in entries if e.test == test] for test in (False, True))
    described = attributes.classes(trained + tested) if attributes else ()
    listed = classes_of(trained, tested, described)  # Before the slow part.
    x, problems, contents = _converted(reading, [entry.path for entry in entries])
    skipped = {entries[i].path: reason for i, reason in problems.items()}
    if not len(x):
        raise UserError(f"no image can be read. {skipped_note(skipped)}")
    notes += [skipped_note(skipped)] if skipped else []
    entries = [entry for i, entry in enumerate(entries) if i not in problems]
    if lost := set(trained) - {None, *(entry.label for entry in entries if not entry.test)}:
        names = first_few(sorted(map(repr, lost)))
        raise UserError(f"no image of class {names} can be read. {skipped_note(skipped)}")
    paths, labels, is_test = zip(*entries, strict=True)
    if pictures.nearly_black(paths):
        notes.append(
            "Warning: the images are nearly black. 16-bit files must use their full range."
        )
    whole, test = Split(x, indices(labels, listed), np.array(paths, object)), np.array(is_test)

    def part(rows: np.ndarray) -> Split:
        return replace(whole.take(rows), x=x.select(rows).loaded())

    return Source(
        train=part(~test),
        test=part(test) if test.any() else None,
        classes=listed,
        pixel_range=(0, 255),
        contents=contents,
        skipped=skipped,
        notes=(*listing.notes, *notes),
        **_conversion(reading),
    )


def _converted(reading: Reading, images: list[Any]) -> pictures.Converted:
    if reading.backbone:
        return pictures.features(images, reading.backbone)
    size = reading.size or pictures.training_size(pictures.usual_size(images))
    converted = pictures.pixels(images, size)
    return converted._replace(x=pictures.without_spare_channels(converted.x))


def _conversion(reading: Reading) -> dict[str, Any]:
    if not reading.backbone:
        return {"resized": True}

    from jaxssl.backbones.pretrained import load_backbone

    return {"resized": True, "backbone_digest": load_backbone(reading.backbone).digest}
