"""A backbone's features of any source, labelled or not, in the form of an .npz source."""

import numpy as np

from jaxssl.data import pictures
from jaxssl.data.arrays import arrange, convert, pixel_range_of
from jaxssl.data.benchmarks import Arrays
from jaxssl.data.listing import Listing
from jaxssl.data.reading import Reading, require_pictures, skipped_note
from jaxssl.data.sources import open_source
from jaxssl.errors import UserError, about


def extract(reading: Reading, backbone: str) -> tuple[Arrays, list[str]]:
    """x_train and y_train, the same for a test split, and the paths of files; and notes."""
    opened = open_source(reading.source, reading.encoding, labelled=False)
    with about(reading.source):
        if isinstance(opened, Listing):
            return _of_files(opened, backbone)
        images = {k: arrange(k, x, reading.layout) for k, x in opened.items() if k.startswith("x")}
        if not images:
            raise UserError(
                f"x_train or x_test is needed. Found: {', '.join(opened) or 'nothing'}."
            )
        first = min(images, key=lambda name: name != "x_train")
        require_pictures(images[first].shape[1:])
        span = pixel_range_of(first, images[first])
        rows = {
            k: pictures.features(list(convert(k, x, span)), backbone) for k, x in images.items()
        }
    return opened | {name: found.x[:] for name, found in rows.items()}, []


def _of_files(files: Listing, backbone: str) -> tuple[Arrays, list[str]]:
    x, problems, _ = pictures.features([entry.path for entry in files.entries], backbone)
    skipped = {files.entries[i].path: reason for i, reason in problems.items()}
    if not len(x):
        raise UserError(f"no image can be read. {skipped_note(skipped)}")
    entries = [entry for i, entry in enumerate(files.entries) if i not in problems]
    arrays = {}
    for name, test in {"train": False, "test": True}.items():
        if rows := [i for i, entry in enumerate(entries) if entry.test == test]:
            arrays[f"x_{name}"] = x[rows]
            arrays[f"y_{name}"] = np.array([entries[i].label or "-1" for i in rows])
            arrays[f"paths_{name}"] = np.array([entries[i].path for i in rows])
    return arrays, files.notes + ([skipped_note(skipped)] if skipped else [])
