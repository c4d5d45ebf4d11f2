"""From many files or arrays to rows of pixels or of a backbone's features, each computed once."""

import hashlib
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxssl.backbones import SIDE
from jaxssl.data.images import Picture, Size, decode, digest, in_parallel, upright_size
from jaxssl.data.rows import Computed, StoredRows, cache_folder, fetch

SMALL_SIDE = 64  # Images up to this keep their size and train from pixels.
_VERSION = "1"  # Of the cached rows. Raise it when decoding or a backbone's arithmetic changes.
_SAMPLE, _NEARLY_BLACK, _WORTH_A_LINE = 300, 24, 200


class Converted(NamedTuple):
    """The rows of the readable pictures."""

    x: StoredRows
    problems: dict[int, str]  # By place among all the pictures.
    contents: str  # A digest.


def usual_size(paths: Sequence[str]) -> Size:
    """The median height and width of files spread evenly over the list."""
    sizes = list(filter(None, map(upright_size, paths[:: max(1, len(paths) // _SAMPLE)])))
    height, width = np.median(sizes or [(SMALL_SIDE, SMALL_SIDE)], axis=0)
    return int(height), int(width)


def training_size(size: Size, longest: int = SMALL_SIDE) -> Size:
    """Scaled down, in proportion, until no side is over `longest`."""
    scale = min(1, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def pixels(pictures: Sequence[Picture], size: Size, folder: Path | None = None) -> Converted:
    """RGB at one size. They are kept in `folder`, or else in the cache."""

    def compute(places: list[int]) -> Computed:
        decoded = in_parallel(decode, [pictures[i] for i in places], size)
        return _shown(decoded, len(places), "Decoding")

    folder = folder or cache_folder(f"images{_VERSION}", "{}x{}".format(*size))
    keys = list(map(digest, pictures))
    return Converted(*fetch(folder, keys, compute, (*size, 3), np.uint8), _joined(keys))


def features(pictures: Sequence[Picture], spec: str) -> Converted:
    """What a backbone makes of them."""
    from jaxssl.backbones.pretrained import load_backbone

    backbone = load_backbone(spec)

    def compute(places: list[int]) -> Computed:
        waiting: deque[str | None] = deque()  # For each picture met: its problem, if any.

        def readable() -> Iterator[np.ndarray]:
            for image in in_parallel(decode, [pictures[i] for i in places], (SIDE, SIDE)):
                waiting.append(image if isinstance(image, str) else None)
                if not isinstance(image, str):
                    yield image

        def in_order() -> Computed:
            for row in backbone.each(readable()):
                yield from iter(waiting.popleft, None)
                yield row
            yield from filter(None, waiting)

        return _shown(in_order(), len(places), "Computing the features of")

    folder, keys = cache_folder(f"features{_VERSION}", backbone.digest), list(map(digest, pictures))
    return Converted(*fetch(folder, keys, compute, (backbone.size,), np.float32), _joined(keys))


def without_spare_channels(x: StoredRows) -> StoredRows:
    """One channel if every pixel of every image is grey, however the files stored it."""
    grey = all((chunk[..., 1:] == chunk[..., :1]).all() for chunk in x.chunks())
    return replace(x, channels=1) if grey else x


def nearly_black(paths: Sequence[str]) -> bool:
    """Whether files spread over the list all are, as 12-bit images are when saved in 16 bits."""
    decoded = (decode(path, (SMALL_SIDE,) * 2) for path in paths[:: max(1, len(paths) // 30)])
    return all(isinstance(x, str) or x.max() < _NEARLY_BLACK for x in decoded)


def _joined(keys: list[bytes | str]) -> str:
    return hashlib.sha256(b"".join(key for key in keys if isinstance(key, bytes))).hexdigest()


def _shown(rows: Computed, total: int, verb: str) -> Computed:
    """With a progress bar on a terminal, and one line elsewhere."""
    if total < _WORTH_A_LINE:
        return rows
    if not sys.stderr.isatty():
        print(f"{verb} {total} images.", file=sys.stderr)
        return rows

    from rich.console import Console
    from rich.progress import track

    return iter(track(rows, f"{verb} {total} images", total, console=Console(stderr=True)))
