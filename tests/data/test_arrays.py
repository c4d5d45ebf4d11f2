import numpy as np
import pytest

from jaxssl.data.arrays import from_arrays
from jaxssl.data.reading import Reading, read_source
from jaxssl.errors import UserError

X = np.random.default_rng(0).integers(256, size=(6, 8, 9, 3), dtype=np.uint8)
Y = np.array([0, 1, 2, -1, 1, 0])


def read(x=X, y=Y, layout="auto", **more):
    return from_arrays({"x_train": x, "y_train": np.asarray(y), **more}, layout)


@pytest.mark.parametrize(
    "x", [X, X / 255, X / 127.5 - 1, X.astype("f2"), X.astype(int), X.transpose(0, 3, 1, 2)]
)
def test_every_form_gives_the_same_pixels(x):
    np.testing.assert_array_equal(read(x).train.x, X, strict=True)


def test_grey_images_and_feature_rows():
    np.testing.assert_array_equal(read(X[..., 0]).train.x, X[..., :1])
    features = read(np.arange(12).reshape(6, 2) * 100)
    assert (features.train.x.dtype, features.train.x.max(), features.pixel_range) == (
        "f4",
        1100,
        None,
    )


def test_the_training_range_also_scales_the_test_images():
    source = read(X / 127.5 - 1, x_test=np.ones((1, 8, 9, 3)) * 0.2, y_test=np.array([1]))
    assert (source.test.x == 153).all()


def test_an_ambiguous_layout_needs_the_flag():
    x = X[:, :3]
    with pytest.raises(UserError, match=r"--data\.layout"):
        read(x)
    np.testing.assert_array_equal(read(x, layout="nhwc").train.x, x)
    np.testing.assert_array_equal(read(x, layout="nchw").train.x, x.transpose(0, 2, 3, 1))


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (Y[:, None], (0, 1, 2)),
        (Y.astype(float), (0, 1, 2)),
        (Y.astype(np.uint8), (0, 1, 2)),
        (np.arange(3) == Y[:, None], (0, 1, 2)),
        ([3, 7, 42, -1, 7, 3], (3, 7, 42)),
        (["007", "7", "NA", "-1", " 7 ", "007"], ("007", "7", "NA")),
        ([b"a", b"b", "é".encode(), b"", b"b", b"a"], ("a", "b", "é")),
    ],
)
def test_every_form_gives_the_same_labels(y, classes):
    source = read(y=y)
    assert (source.train.y.tolist(), source.classes) == (Y.tolist(), classes)


def test_a_class_absent_from_the_test_set_shifts_nothing():
    assert read(x_test=X[:2], y_test=np.array([2, 0])).test.y.tolist() == [2, 0]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"y": Y[:5]}, r"x_train \(6, 8, 9, 3\), y_train \(5,\)"),
        ({"y_test": Y}, "x_test and y_test are needed"),
        ({"x": X * 4.0}, "run from 0 to 1020"),
        ({"x": np.where(X > 9, X, np.nan)}, "NaN"),
        ({"x": X.ravel()[:6]}, "an image for each example"),
        ({"y": Y / 2}, "row 1 of y_train is 0.5"),
        ({"y": np.full((6, 2), 0.5)}, "row 0 of y_train is not one-hot"),
        ({"y": [1, -1] * 3}, "-1 means unlabelled"),
        ({"y": np.array([254, 255] * 3, np.uint8)}, "wrapped -1"),
        ({"x_test": X, "y_test": Y + 7}, "class 6 is in the test set but not"),
        ({"x_test": X / 255, "y_test": Y}, "one scale"),
        ({"x_test": X[:, :7], "y_test": Y}, "differ in shape"),
    ],
)
def test_bad_arrays_name_their_fault(arrays, message):
    with pytest.raises(UserError, match=message):
        read(**arrays)


def test_bad_files_name_their_fault(tmp_path):
    np.savez(tmp_path / "keys.npz", images=X)
    np.savez(tmp_path / "objects.npz", x_train=X, y_train=Y.astype(object))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "keys.npz").read_bytes()[:500])
    for name, message in {
        "keys": r"keys.npz: .* Found: images \(6, 8, 9, 3\)",
        "objects": "never unpickled",
        "cut": "not a whole",
        "absent": "absent.npz does not exist",
    }.items():
        with pytest.raises(UserError, match=message):
            read_source(Reading(source=str(tmp_path / f"{name}.npz")))
