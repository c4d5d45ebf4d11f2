"""The original files of MNIST, CIFAR and SVHN."""

import math
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from jaxssl.errors import UserError

Arrays = dict[str, np.ndarray]
Pair = tuple[np.ndarray, np.ndarray]
_AGAIN = "Download it again."
_CIFAR_PIXELS = 3 * 32 * 32


def read_benchmark(path: Path) -> Arrays | None:
    """The arrays of a folder of such files, or of one SVHN file. None if it is neither."""
    if path.suffix.lower() == ".mat":
        return _arrays(_svhn, [path], [])
    if found := _files(path, "train-images*idx3*"):
        return _arrays(_idx_pair, found[:1], _files(path, "t10k-images*idx3*")[:1])
    if found := _files(path, "data_batch_?.bin"):
        _require_equal_batches(found)
        return _arrays(lambda p: _cifar(p, 1), found, _files(path, "test_batch.bin"))
    if found := _files(path, "train.bin"):
        return _arrays(lambda p: _cifar(p, 2), found, _files(path, "test.bin"))
    if found := _files(path, "train_32x32.mat"):
        return _arrays(_svhn, found, _files(path, "test_32x32.mat"))
    if (path / "data_batch_1").is_file() or (path / "train").is_file():
        raise UserError(
            f"{path} is the pickled version of CIFAR, and pickles are never opened.\n"
            "Download the binary version (cifar-10-binary.tar.gz or cifar-100-binary.tar.gz)."
        )
    return None


def _files(folder: Path, pattern: str) -> list[Path]:
    return sorted(filter(Path.is_file, folder.glob(pattern)))


def _arrays(read: Callable[[Path], Pair], train: list[Path], test: list[Path]) -> Arrays:
    arrays: Arrays = {}
    for name, files in {"train": train, "test": test}.items():
        if files:
            x, y = map(np.concatenate, zip(*map(read, files), strict=True))
            arrays |= {f"x_{name}": x, f"y_{name}": y.astype(np.int32)}
    return arrays


def _idx(path: Path, dimensions: int) -> np.ndarray:
    try:
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):  # Unlike gzip.decompress, this gives what a cut file has.
            data = zlib.decompressobj(zlib.MAX_WBITS + 16).decompress(data)
    except (OSError, zlib.error) as error:
        raise UserError(f"cannot read {path}: {error}\n{_AGAIN}") from None
    header = 4 + 4 * dimensions
    if len(data) < header or data[:4] != bytes([0, 0, 8, dimensions]):
        raise UserError(f"{path} has {len(data)} bytes but no {header}-byte idx header.\n{_AGAIN}")
    shape = np.frombuffer(data[4:header], ">u4").tolist()
    if len(data) != (expected := header + math.prod(shape)):
        raise UserError(f"{path} should hold {expected} bytes, but holds {len(data)}.\n{_AGAIN}")
    return np.frombuffer(data, np.uint8, offset=header).reshape(shape)


def _idx_pair(images: Path) -> Pair:
    pattern = f"{images.name.partition('-')[0]}-labels*idx1*"
    labels = min(_files(images.parent, pattern), default=None)
    if labels is None:
        raise UserError(f"{images} has no {pattern} beside it.\nAdd the labels' file.")
    x, y = _idx(images, 3), _idx(labels, 1)
    if len(x) != len(y):
        raise UserError(f"{images} has {len(x)} images, but {labels} {len(y)} labels.\n{_AGAIN}")
    return x[..., None], y


def _cifar(path: Path, label_bytes: int) -> Pair:
    """With two label bytes, as in CIFAR-100, the second is the fine label."""
    data, record = np.fromfile(path, np.uint8), label_bytes + _CIFAR_PIXELS
    if not len(data) or len(data) % record:
        whole = (len(data) // record + 1) * record
        raise UserError(
            f"{path} should hold whole records of {record} bytes, so {whole} or more, but holds "
            f"{len(data)}.\n{_AGAIN}"
        )
    labels, planes = np.hsplit(data.reshape(-1, record), [label_bytes])
    return np.moveaxis(planes.reshape(-1, 3, 32, 32), 1, 3), labels[:, -1]


def _require_equal_batches(files: list[Path]) -> None:
    expected = max(file.stat().st_size for file in files)
    for number in range(1, int(files[-1].stem[-1]) + 1):
        file = files[0].with_name(f"data_batch_{number}.bin")
        if (size := file.stat().st_size if file.exists() else 0) != expected:
            raise UserError(f"{file} should hold {expected} bytes, but holds {size}.\n{_AGAIN}")


def _svhn(path: Path) -> Pair:
    from scipy.io import loadmat

    try:
        found = loadmat(path, variable_names=["X", "y"])
        x, y = found["X"], found["y"].ravel()
    except Exception as error:  # SciPy raises many kinds for a cut or foreign file.
        raise UserError(
            f"{path} ({path.stat().st_size} bytes) is not a whole SVHN file with X and y "
            f"({type(error).__name__}: {error}).\n{_AGAIN}"
        ) from None
    if x.shape != (expected := (32, 32, 3, len(y))):
        raise UserError(f"X in {path} should have shape {expected}, but has {x.shape}.\n{_AGAIN}")
    return np.moveaxis(x, 3, 0), np.where(y == 10, 0, y)  # The files call the digit zero 10.
