"""The xlsa17 layout, and what is done with its classes."""

import json
from dataclasses import replace

import chex
import numpy as np
import pytest
from scipy.io import savemat

from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Data, load_dataset
from jaxssl.errors import UserError
from jaxssl.methods import Wgran
from jaxssl.train.loop import train
from tests.small import SMALL

LABELS = np.arange(80) // 10 + 1  # Classes 1 to 4 train, 5 and 6 validate, 7 and 8 are unseen.
ROWS = np.arange(1, 81)
SEEN = ROWS[(ROWS <= 60) & (ROWS % 5 == 0)]
NAMES = np.array([[f"kind {9 - k}"] for k in range(1, 9)], object)


def write(folder, **changes):
    """As in the circulating files, train_loc and val_loc hold test rows too."""
    rng = np.random.default_rng(0)
    arrays = {
        "features": rng.random((6, 80)) + LABELS,
        "labels": LABELS.astype(np.uint8)[:, None],
        "att": np.arange(24.0).reshape(3, 8) ** 2,
        "trainval_loc": np.setdiff1d(ROWS[:60], SEEN),
        "test_seen_loc": SEEN,
        "test_unseen_loc": ROWS[60:],
        "train_loc": ROWS[:40],
        "val_loc": ROWS[40:60],
    }
    arrays |= {k: v(arrays[k]) if callable(v) else v for k, v in changes.items()}
    arrays = {k: v for k, v in arrays.items() if v is not None}
    arrays |= {k: v.astype(np.uint16)[:, None] for k, v in arrays.items() if k.endswith("_loc")}
    folder.mkdir(exist_ok=True)
    savemat(
        folder / "res101.mat", {k: arrays.pop(k) for k in ("features", "labels") if k in arrays}
    )
    savemat(folder / "att_splits.mat", arrays)
    return Data(source=str(folder), min_max=True)


def test_rows_and_embeddings_follow_their_class_names(tmp_path):
    dataset = load_dataset(write(tmp_path, allclasses_names=NAMES), 0)
    about = dataset.description
    assert [about.classes[k] for k in about.unseen] == ["kind 1", "kind 2"]
    assert (len(dataset.train.y), len(dataset.test.y)) == (48, 32)
    for split in (dataset.train, dataset.test):
        np.testing.assert_array_equal(8 - split.y, np.floor(split.x[:, 0]))
    np.testing.assert_array_equal(dataset.embeddings[:, 0], np.arange(8)[::-1] ** 2)
    scaled = about.scaled(dataset.train.x)
    np.testing.assert_allclose(
        [scaled.min(axis=0), scaled.max(axis=0)], [[0] * 6, [1] * 6], atol=1e-6
    )


def test_validation_holds_out_its_classes_and_meets_no_test_row(tmp_path):
    data = write(tmp_path)
    test, dataset = load_dataset(data, 0).test, load_dataset(replace(data, validation=0.25), 0)
    assert dataset.description.classes == tuple(range(1, 9))
    assert (dataset.description.unseen, dataset.test) == ((4, 5), None)
    assert np.bincount(dataset.train.y).tolist() == [6] * 4
    assert np.bincount(dataset.validation.y).tolist() == [2] * 4 + [8] * 2
    assert not np.isin(test.x, np.vstack([dataset.train.x, dataset.validation.x])).any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"val_loc": None}, "lacks val_loc"),
        ({"val_loc": ROWS[35:60]}, "train_loc and val_loc .* overlap: 4"),
    ],
)
def test_only_validation_needs_its_keys(tmp_path, changes, message):
    data = write(tmp_path, **changes)
    assert load_dataset(data, 0).description.unseen == (6, 7)
    with pytest.raises(UserError, match=message):
        load_dataset(replace(data, validation=0.2), 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": np.transpose}, r"(?s)features .* \(80, 6\).*80 labels.*Transpose"),
        ({"features": lambda x: x[:, :70]}, r"features .* \(6, 70\).*80 labels"),
        ({"features": lambda x: x * np.nan}, "features .* NaN"),
        ({"att": np.transpose}, r"(?s)att .* \(8, 3\).*8 classes.*Transpose"),
        ({"att": None}, "lacks att. Found: .*trainval_loc"),
        ({"labels": None}, "lacks labels. Found: features"),
        ({"labels": lambda y: y - 1}, "(?s)labels .* from 0 to 7.*1-based"),
        ({"trainval_loc": lambda rows: rows - 1}, "(?s)trainval_loc .* from 0 .*1-based"),
        ({"test_unseen_loc": ROWS[60:] + 1}, "test_unseen_loc .* to 81.* 1 to 80"),
        ({"test_seen_loc": ROWS[:6]}, "trainval_loc and test_seen_loc .* overlap in 5 rows"),
        ({"test_seen_loc": SEEN[1:], "test_unseen_loc": np.r_[5, 61:81]}, "classes .* overlap: 1 "),
        ({"test_seen_loc": np.r_[5, 80], "test_unseen_loc": ROWS[60:70]}, "trainval_loc lacks: 8"),
        ({"allclasses_names": NAMES[:7]}, "7 different names, but there are 8"),
    ],
)
def test_a_fault_is_named(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        load_dataset(write(tmp_path, **changes), 0)


def test_a_cut_newer_or_missing_file_is_named(tmp_path):
    data, path = write(tmp_path), tmp_path / "res101.mat"
    newer = b"MATLAB 7.3".ljust(124) + b"\x00\x02IM"
    for content, message in {path.read_bytes()[:300]: "300 bytes", newer: "7.3 file"}.items():
        path.write_bytes(content)
        with pytest.raises(UserError, match=message):
            load_dataset(data, 0)
    path.unlink()
    with pytest.raises(UserError, match=r"res101\.mat is missing"):
        load_dataset(data, 0)


def test_no_test_row_affects_the_model(tmp_path, command, capsys):
    def scrambled(x):
        tested = np.r_[SEEN, ROWS[60:]] - 1
        x[:, tested] = 50 * np.random.default_rng(1).normal(size=(6, len(tested)))
        return x

    sources = write(tmp_path / "a"), write(tmp_path / "b", features=scrambled)
    runs = [Experiment(method=SMALL[Wgran], data=data, steps=5) for data in sources]
    first, second = (train(run, tmp_path / str(i)) for i, run in enumerate(runs))
    chex.assert_trees_all_equal(first.model.state, second.model.state)
    assert first.model.description.scaling == second.model.description.scaling
    assert not np.array_equal(first.dataset.test.x, second.dataset.test.x)
    capsys.readouterr()
    assert command("eval", tmp_path / "0") == 0
    scores = json.loads(capsys.readouterr().out)
    for name in ("zsl_accuracy", "gzsl_unseen", "gzsl_seen", "gzsl_h"):
        assert scores[name] == first.summary[name]
