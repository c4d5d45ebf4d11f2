import gzip
import os
import struct

import numpy as np
import pytest
from scipy.io import savemat

from jaxssl.config.files import shipped, shipped_configs
from jaxssl.data.reading import Reading, read_source
from jaxssl.errors import UserError

X = np.random.default_rng(0).integers(256, size=(4, 32, 32, 3), dtype=np.uint8)
Y = np.uint8([0, 1, 2, 1])


def read(path):
    return read_source(Reading(source=str(path)))


def assert_holds(split, x):
    np.testing.assert_array_equal(split.x, x)
    np.testing.assert_array_equal(split.y, Y)


def write_mnist(folder, pack=bytes, suffix="", labels=Y):
    for split in ("train", "t10k"):
        images = struct.pack(">4I", 0x803, 4, 5, 7) + X[:, :5, :7, 0].tobytes()
        (folder / f"{split}-images-idx3-ubyte{suffix}").write_bytes(pack(images))
        content = struct.pack(">2I", 0x801, len(labels)) + labels.tobytes()
        (folder / f"{split}-labels-idx1-ubyte{suffix}").write_bytes(pack(content))


def write_cifar(path, *labels):
    path.write_bytes(np.column_stack([*labels, np.moveaxis(X, 3, 1).reshape(4, -1)]).tobytes())


@pytest.mark.parametrize(("pack", "suffix"), [(bytes, ""), (gzip.compress, ".gz")])
def test_mnist(tmp_path, pack, suffix):
    write_mnist(tmp_path, pack, suffix)
    assert_holds(read(tmp_path).test, X[:, :5, :7, :1])
    os.truncate(tmp_path / f"train-images-idx3-ubyte{suffix}", 100)
    with pytest.raises(UserError, match=r"should hold 156 bytes, but holds \d+"):
        read(tmp_path)


def test_mnist_counts_must_agree(tmp_path):
    write_mnist(tmp_path, labels=Y[:3])
    with pytest.raises(UserError, match=r"4 images, but .* 3 labels"):
        read(tmp_path)


def test_cifar_10(tmp_path):
    for name in ("data_batch_1", "data_batch_2", "test_batch"):
        write_cifar(tmp_path / f"{name}.bin", Y)
    assert len(read(tmp_path).train.y) == 8
    assert_holds(read(tmp_path).test, X)
    for name, size in {"test_batch": 12291, "data_batch_2": 3073}.items():
        os.truncate(tmp_path / f"{name}.bin", size)
        with pytest.raises(UserError, match=f"{name}.* 12292 .*holds {size}"):
            read(tmp_path)


def test_cifar_100_gives_the_fine_label(tmp_path):
    write_cifar(tmp_path / "train.bin", 0 * Y, Y)
    assert_holds(read(tmp_path).train, X)


def test_pickled_cifar_points_to_the_binary_one(tmp_path):
    (tmp_path / "data_batch_1").touch()
    with pytest.raises(UserError, match="binary version"):
        read(tmp_path)


def test_svhn_calls_zero_ten(tmp_path):
    path = tmp_path / "train_32x32.mat"
    savemat(path, {"X": np.moveaxis(X, 0, 3), "y": np.where(Y, Y, 10)[:, None]})
    assert_holds(read(tmp_path).train, X)
    assert read(path).classes == (0, 1, 2)
    os.truncate(path, 5000)
    with pytest.raises(UserError, match=r"5000 bytes\) is not a whole SVHN"):
        read(tmp_path)


def test_digits_are_never_mirrored():
    names = [name for name in shipped_configs() if name.startswith(("svhn", "mnist", "digits"))]
    assert names
    assert not any(shipped(name).data.augment.flip for name in names)
