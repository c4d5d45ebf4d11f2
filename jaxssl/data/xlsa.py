"""The zero-shot benchmarks in the xlsa17 layout: res101.mat and att_splits.mat."""

from itertools import combinations
from pathlib import Path

import numpy as np

from jaxssl.data.attributes import Attributes
from jaxssl.data.listing import first_few, normal
from jaxssl.data.splits import Label
from jaxssl.errors import UserError

_FEATURES, _SPLITS = "res101.mat", "att_splits.mat"
_TRAIN, _SEEN, _UNSEEN = "trainval_loc", "test_seen_loc", "test_unseen_loc"
_TUNING = "train_loc", "val_loc"
_AGAIN = "Check it against the published file."


class Benchmark(dict[str, np.ndarray]):
    """The arrays of a source, with the attributes of its classes."""

    attributes: Attributes


def read_xlsa(path: Path) -> Benchmark | None:
    """From a folder, or from another file of splits in it. None if `path` is neither."""
    named = path.name.lower().endswith("splits.mat")
    splits_path = path if named else (path.parent if path.name == _FEATURES else path) / _SPLITS
    features_path = splits_path.with_name(_FEATURES)
    if not (splits_path.exists() or features_path.exists()):
        return None
    splits = _load(splits_path, ("att", _TRAIN, _SEEN, _UNSEEN), ("allclasses_names", *_TUNING))
    x, y = _examples(features_path)
    count = int(y.max()) + 1
    embeddings = _columns(splits_path, "att", splits["att"], count, "classes")
    names = _names(splits_path, splits.get("allclasses_names"), count)
    keys = [key for key in (_TRAIN, _SEEN, _UNSEEN, *_TUNING) if key in splits]
    rows = {key: _from_one(splits_path, key, splits[key], len(y)) for key in keys}
    # In most copies, these two also hold the rows of test_seen_loc.
    rows |= {key: np.intersect1d(rows[key], rows[_TRAIN]) for key in _TUNING if key in rows}
    classes = {key: {names[k] for k in np.unique(y[some])} for key, some in rows.items()}
    _require_apart(splits_path, rows, classes)
    parts = {"train": rows[_TRAIN], "test": np.concatenate([rows[_SEEN], rows[_UNSEEN]])}
    benchmark = Benchmark()
    for name, some in parts.items():
        benchmark.update({f"x_{name}": x[some], f"y_{name}": np.array(names)[y[some]]})
    benchmark.attributes = Attributes(
        dict(zip(names, embeddings, strict=True)),
        validation=tuple(classes.get("val_loc", ())),
        validation_fault=_validation_fault(splits_path, classes),
    )
    return benchmark


def _load(
    path: Path, needed: tuple[str, ...], optional: tuple[str, ...] = ()
) -> dict[str, np.ndarray]:
    from scipy.io import loadmat, whosmat

    if not path.exists():
        raise UserError(f"{path} is missing.\nThe layout needs both {_FEATURES} and {_SPLITS}.")
    try:
        found = loadmat(path, variable_names=needed + optional)
        missing = [key for key in needed if key not in found]
        present = [name for name, *_ in whosmat(path)] if missing else []
    except NotImplementedError:
        raise UserError(f"{path} is a MATLAB 7.3 file.\nSave it again with -v7.") from None
    except Exception as error:  # SciPy raises many kinds for a cut or foreign file.
        raise UserError(
            f"{path} ({path.stat().st_size} bytes) is not a whole MATLAB file "
            f"({type(error).__name__}: {error}).\nDownload it again."
        ) from None
    if missing:
        raise UserError(
            f"{path} lacks {', '.join(missing)}. Found: {', '.join(present)}.\n{_AGAIN}"
        )
    return found


def _examples(path: Path) -> tuple[np.ndarray, np.ndarray]:
    found = _load(path, ("features", "labels"))
    y = _from_one(path, "labels", found["labels"], found["labels"].size)
    return _columns(path, "features", found["features"], len(y), "labels"), y


def _columns(path: Path, key: str, matrix: np.ndarray, count: int, of: str) -> np.ndarray:
    """A row for each of the matrix's columns."""
    if matrix.dtype.kind not in "buif" or matrix.shape[1:] != (count,):
        raise UserError(
            f"{key} in {path} is {matrix.dtype} of shape {matrix.shape}, but it needs a column of "
            f"numbers for each of the {count} {of}.\n"
            + ("Transpose it." if matrix.shape[0] == count else _AGAIN)
        )
    if not np.isfinite(matrix).all():
        raise UserError(f"{key} in {path} holds NaN or infinity.\n{_AGAIN}")
    return matrix.T.astype(np.float32)


def _from_one(path: Path, key: str, values: np.ndarray, most: int) -> np.ndarray:
    """MATLAB's indices, counted from zero."""
    if values.dtype.kind not in "uif" or not 0 < values.size == max(values.shape):
        raise UserError(
            f"{key} in {path} is {values.dtype} of shape {values.shape}.\n"
            "Save one column of numbers."
        )
    if (values % 1).any() or not 1 <= values.min() <= values.max() <= most:
        raise UserError(
            f"{key} in {path} runs from {values.min()} to {values.max()}, but must hold whole "
            f"numbers from 1 to {most}.\nThe layout is 1-based. {_AGAIN}"
        )
    return values.ravel().astype(np.int64) - 1


def _names(path: Path, cells: np.ndarray | None, count: int) -> list[Label]:
    if cells is None:
        return list(range(1, count + 1))
    names: list[Label] = [normal("".join(map(str, np.ravel(cell)))) for cell in cells.ravel()]
    if len(set(names)) != count or len(names) != count:
        raise UserError(
            f"allclasses_names in {path} has {len(set(names))} different names, but there are "
            f"{count} classes.\n{_AGAIN}"
        )
    return names


def _require_apart(path: Path, rows: dict[str, np.ndarray], classes: dict[str, set[Label]]) -> None:
    for first, second in combinations((_TRAIN, _SEEN, _UNSEEN), 2):
        if len(shared := np.intersect1d(rows[first], rows[second])):
            raise UserError(
                f"{first} and {second} in {path} overlap in {len(shared)} rows, such as "
                f"{shared[0] + 1}.\n{_AGAIN}"
            )
    if both := classes[_TRAIN] & classes[_UNSEEN]:
        raise UserError(
            f"the seen and unseen classes in {path} overlap: {_listed(both)} are in both {_TRAIN} "
            f"and {_UNSEEN}.\nCheck that the two files belong together."
        )
    if strays := classes[_SEEN] - classes[_TRAIN]:
        raise UserError(
            f"{_SEEN} in {path} has classes that {_TRAIN} lacks: {_listed(strays)}.\n"
            "Check that the two files belong together."
        )


def _validation_fault(path: Path, classes: dict[str, set[Label]]) -> str | None:
    if missing := [key for key in _TUNING if not classes.get(key)]:
        return f"{path} lacks {' and '.join(missing)}"
    if both := classes["train_loc"] & classes["val_loc"]:
        return f"the classes of train_loc and val_loc in {path} overlap: {_listed(both)}"
    return None


def _listed(classes: set[Label]) -> str:
    return first_few(map(repr, sorted(classes)))
