"""Reading the data set that a `--data.source` names."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from jaxssl.data.arrays import Layout, Source, from_arrays
from jaxssl.data.tfds import read_tfds
from jaxssl.errors import UserError

Arrays = dict[str, np.ndarray]
_KEYS = "x_train", "y_train", "x_test", "y_test"


def read_source(spec: str, layout: Layout = "auto") -> Source:
    """Load `tfds:NAME`, `digits`, `moons` or an .npz file."""
    if spec.startswith("tfds:"):
        arrays = read_tfds(spec.removeprefix("tfds:"))
    elif spec in _BUILT_IN:
        arrays = _BUILT_IN[spec]()
    else:
        arrays = _read_npz(Path(spec).expanduser())
    try:
        return from_arrays(arrays, layout)
    except UserError as error:
        raise UserError(f"{spec}: {error}") from None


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


def _read_npz(path: Path) -> Arrays:
    advice = "Pass --data.source with an .npz file, tfds:NAME, digits or moons."
    if not path.exists():
        raise UserError(f"the data file {path.absolute()} does not exist.\n{advice}")
    if not zipfile.is_zipfile(path):
        raise UserError(f"{path} is not a whole .npz file.\n{advice}")
    try:
        with np.load(path) as file:
            # Other keys matter only to the message about a missing one.
            keys = [key for key in file if key in _KEYS or not set(_KEYS[:2]) <= set(file)]
            return {key: np.asarray(file[key]) for key in keys}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"cannot read {path}: {error}\n"
            "Save plain arrays of numbers or strings with np.savez. Objects are never unpickled."
        ) from None
