"""Rows that live in a file, and the cache of decoded images and features that holds them."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from jaxssl.errors import writing

KEY_BYTES = 16
_IN_MEMORY = 2**30  # Bytes. Larger sets stay on disk and are streamed.
Computed = Iterator[np.ndarray | str]  # A row, or the reason why there is none.


def cache_folder(*parts: str) -> Path:
    """Where jaxssl keeps what it can compute again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxssl", *parts)


@dataclass(frozen=True, eq=False)
class StoredRows:
    """Reads like an array. It is not a memory map, whose pages would count as the process's."""

    path: Path
    places: np.ndarray  # Of each row in the file.
    row_shape: tuple[int, ...]
    dtype: np.dtype
    channels: int | None = None  # To give out only the first ones.

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.row_shape[:-1], self.channels or self.row_shape[-1]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Any) -> np.ndarray:
        places = self.places[rows]
        x = np.empty((places.size, *self.row_shape), self.dtype)
        with self.path.open("rb", buffering=0) as file:
            for row, place in zip(x, np.ravel(places).tolist(), strict=True):
                file.seek(place * row.nbytes)
                if file.readinto(row.data) != row.nbytes:
                    raise OSError(f"{self.path} was cut short while in use")
        return np.ascontiguousarray(x[..., : self.channels]).reshape(*places.shape, *self.shape[1:])

    def select(self, rows: np.ndarray) -> "StoredRows":
        """Some rows, still on disk."""
        return replace(self, places=self.places[rows])

    def chunks(self) -> Iterator[np.ndarray]:
        """All rows, about 16 MiB at a time."""
        size = max(1, 2**24 * len(self) // max(1, self.nbytes))
        return (self[start : start + size] for start in range(0, len(self), size))

    def loaded(self) -> "np.ndarray | StoredRows":
        """In memory, unless it is too large."""
        if self.nbytes > _IN_MEMORY:
            return self
        x, start = np.empty(self.shape, self.dtype), 0
        for chunk in self.chunks():
            x[start : (start := start + len(chunk))] = chunk
        return x


def fetch(
    folder: Path,
    keys: Sequence[bytes | str],
    compute: Callable[[list[int]], Computed],
    row_shape: tuple[int, ...],
    dtype: type,
) -> tuple[StoredRows, dict[int, str]]:
    """The row of every key, from the cache or from `compute`, and why some places have none.

    A key is a digest of an input's contents, or the reason why it has none. The two files only
    grow, and a key is written after its row, so a stopped process loses at most its last rows.
    """
    row_bytes = math.prod(row_shape) * np.dtype(dtype).itemsize
    with writing(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            FileLock(folder / "lock"),
            (folder / "rows").open("ab") as rows,
            (folder / "keys").open("ab") as index,
        ):
            count = min(rows.tell() // row_bytes, index.tell() // KEY_BYTES)
            rows.truncate(count * row_bytes)
            index.truncate(count * KEY_BYTES)
            known = (folder / "keys").read_bytes()
            found: dict[bytes | str, int | str] = {
                known[i * KEY_BYTES : (i + 1) * KEY_BYTES]: i for i in range(count)
            }
            new = {k: i for i, k in enumerate(keys) if isinstance(k, bytes) and k not in found}
            for key, row in zip(new, compute(list(new.values())) if new else (), strict=True):
                if isinstance(row, str):
                    found[key] = row
                    continue
                rows.write(row.tobytes())
                index.write(key)
                found[key], count = count, count + 1
    results = [found.get(key, key) for key in keys]
    places = np.array([place for place in results if isinstance(place, int)], np.int64)
    problems = {i: reason for i, reason in enumerate(results) if isinstance(reason, str)}
    return StoredRows(folder / "rows", places, row_shape, np.dtype(dtype)), problems
