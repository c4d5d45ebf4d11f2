"""Opening what a `--data.source` names: arrays, or a list of image files."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from jaxssl.data.benchmarks import Arrays, read_benchmark
from jaxssl.data.folders import list_folder
from jaxssl.data.images import EXTENSIONS
from jaxssl.data.listing import Entry, Listing
from jaxssl.data.tables import SUFFIXES, list_table
from jaxssl.data.tfds import read_tfds
from jaxssl.data.xlsa import read_xlsa
from jaxssl.errors import UserError

_KEYS = "x_train", "y_train", "x_test", "y_test"
_ADVICE = "Give a folder of images or benchmark files, a CSV, an .npz, tfds:NAME, digits or moons."


def location(spec: str) -> str:
    """The same source, named so that it is found from any folder."""
    named = spec.startswith("tfds:") or spec in _BUILT_IN
    return spec if named else str(Path(spec).expanduser().absolute())


def open_source(
    spec: str, encoding: str | None = None, *, labelled: bool = True
) -> Arrays | Listing:
    """Image files are listed, not yet decoded. Without `labelled`, a table needs no labels."""
    if spec.startswith("tfds:"):
        return read_tfds(spec.removeprefix("tfds:"))
    if spec in _BUILT_IN:
        return _BUILT_IN[spec]()
    path = Path(location(spec))
    if not path.exists():
        raise UserError(f"{path} does not exist.\n{_ADVICE}")
    if arrays := read_xlsa(path) or read_benchmark(path):
        return arrays
    if path.is_dir():
        return list_folder(path)
    if path.suffix.lower() in SUFFIXES:
        return list_table(path, encoding, labelled=labelled)
    if path.suffix.lower() in EXTENSIONS:
        return Listing([Entry(str(path), None)], [])
    return _read_numpy(path)


def _digits() -> Arrays:
    """scikit-learn's 8x8 digits, with a fixed, stratified quarter for testing."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    x, y = load_digits(return_X_y=True)
    x_train, x_test, y_train, y_test = train_test_split(
        x.reshape(-1, 8, 8) / 16, y, test_size=0.25, stratify=y, random_state=0
    )
    return dict(zip(_KEYS, (x_train, y_train, x_test, y_test), strict=True))


def _moons() -> Arrays:
    """Two moons about the origin, with 1,010 training and 1,000 test points each."""
    from sklearn.datasets import make_moons

    x_train, y_train = make_moons(2020, noise=0.08, random_state=0)
    x_test, y_test = make_moons(2000, noise=0.08, random_state=1)
    centre = np.array([0.5, 0.25])
    return dict(zip(_KEYS, (x_train - centre, y_train, x_test - centre, y_test), strict=True))


_BUILT_IN = {"digits": _digits, "moons": _moons}


def _read_numpy(path: Path) -> Arrays:
    single = path.suffix.lower() == ".npy"
    if not single and (path.suffix.lower() == ".xlsx" or not zipfile.is_zipfile(path)):
        raise UserError(f"{path} is not a whole .npz file.\n{_ADVICE}")
    try:
        if single:
            return {"x_test": np.load(path)}
        with np.load(path) as file:
            # Other keys matter only to the message about a missing one.
            keys = [key for key in file if key in _KEYS or not set(_KEYS[:2]) <= set(file)]
            return {key: np.asarray(file[key]) for key in keys}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"cannot read {path}: {error}\n"
            "Save plain arrays of numbers or strings with np.savez. Objects are never unpickled."
        ) from None
