"""Image folders, from the files to the source."""

import os
import unicodedata
from dataclasses import replace
from pathlib import Path

import chex
import numpy as np
import pytest

from jaxssl.config.files import shipped
from jaxssl.data import pictures, rows
from jaxssl.data.dataset import Data, load_dataset
from jaxssl.data.reading import Reading, read_source
from jaxssl.errors import UserError
from jaxssl.train.loop import train


@pytest.fixture
def root(tmp_path):
    return tmp_path / ".hidden" / "photos"


@pytest.fixture
def read(root, save_image):
    def build(*names, **settings):
        for name in names:
            save_image(root / name, format="png")
        return read_source(Reading(source=str(root), **settings))

    return build


def labels(source, split="train"):
    split = getattr(source, split)
    names = (None if y < 0 else source.classes[y] for y in split.y)
    return dict(zip((Path(path).name for path in split.paths), names, strict=True))


def test_clutter_is_neither_image_nor_class(read, root):
    clutter = "a/._1.jpg __MACOSX/a/1.jpg a/.ipynb_checkpoints/1.png .git/1.png b/Thumbs.db"
    source = read("a/1.JPEG", "a/deep/2.Jpg", "b/3.TIF", "b/4.pdf", *clutter.split())
    assert labels(source) == {"1.JPEG": "a", "2.Jpg": "a", "3.TIF": "b"}
    assert source.notes == ("Passed over 1 files of other kinds: b/4.pdf.",)


@pytest.mark.parametrize("name", ["unlabelled", "Unlabeled", "UNLABELLED"])
def test_the_unlabelled_folder_is_no_class(read, name):
    source = read("a/1.png", "b/2.png", f"{name}/x/3.png", "4.png")
    assert labels(source) == {"1.png": "a", "2.png": "b", "3.png": None, "4.png": None}


def test_links_are_followed_and_loops_end(read, root, tmp_path, save_image):
    target = save_image(tmp_path / "elsewhere" / "1.png")
    read("a/2.png", "b/3.png")
    links = {
        "c": target.parent,
        "a/4.png": target,
        "a/up": root,
        "b/5.png": "gone",
        "b/6.png": "6.png",
    }
    for name, leads_to in links.items():
        (root / name).symlink_to(leads_to)
    source = read()
    assert labels(source) == {"1.png": "c", "2.png": "a", "3.png": "b", "4.png": "a"}
    assert [Path(path).name for path in source.skipped] == ["5.png", "6.png"]


def test_accents_match_in_either_form_and_order_is_sorted(read):
    decomposed = unicodedata.normalize("NFD", "é [1]")
    source = read(
        "train/z/2.png", "train/z/1 ü.png", "train/é [1]/3.png", f"test/{decomposed}/4.png"
    )
    assert list(labels(source).items()) == [("1 ü.png", "z"), ("2.png", "z"), ("3.png", "é [1]")]
    assert labels(source, "test") == {"4.png": "é [1]"}


def test_test_classes_map_by_name(read):
    source = read("train/a/1.png", "train/b/2.png", "Test/b/3.png", "unlabelled/4.png")
    assert (source.test.y.tolist(), source.train.y.tolist()) == ([1], [0, 1, -1])
    with pytest.raises(UserError, match="class 'c' is in the test set"):
        read("Test/c/5.png")


def test_a_class_may_be_called_train_or_test(read):
    assert read("bus/1.png", "train/2.png", "test/3.png").classes == ("bus", "test", "train")


def test_a_validation_folder_is_never_dropped(read):
    assert labels(read("train/a/1.png", "train/b/2.png", "val/a/3.png"), "test") == {"3.png": "a"}
    assert "3.png" in labels(read("test/a/4.png"))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.png", "unlabelled/2.png"], "two or more"),
        (["train/1.png", "test/2.png"], "two or more"),
        (["Cat/1.png", "cat/2.png"], "'Cat' and 'cat'"),
        (["a/notes.txt"], "holds no images"),
        (["train/a/1.png", "train/b/2.png", "c/3.png"], "also c beside it"),
    ],
)
def test_an_ambiguous_folder_is_explained(read, names, message):
    with pytest.raises(UserError, match=message):
        read(*names)


def test_empty_and_small_classes_are_named(read, root):
    (root / "St. hollow").mkdir(parents=True)
    assert "without images: St. hollow" in read("a/1.png", "a/2.png", "b/3.png").notes[0]
    with pytest.raises(UserError, match=r"'b' has only 1 .*\nUse 1 or fewer"):
        load_dataset(Data(source=str(root), labels_per_class=2), 0)


def test_unreadable_files_are_counted_and_named(read, root):
    read("a/1.png", "b/2.png")
    (root / "a/3.HEIC").write_bytes(b"x")
    assert f"Skipped 1 unreadable files:\n  {root}/a/3.HEIC: " in read().notes[0]
    (root / "b/2.png").write_bytes(b"")
    with pytest.raises(UserError, match="no image of class 'b'"):
        read()
    (root / "a/1.png").write_bytes(b"")
    with pytest.raises(UserError, match="no image can be read"):
        read()


def test_mixed_sizes_and_channels_get_one_shape(read, root, save_image):
    for name, shape in {"a/1.png": (100, 200), "a/2.png": (100, 200), "b/3.png": (7, 7)}.items():
        save_image(root / name, np.full(shape, 3, np.uint8))
    assert read().train.x.shape == (3, 32, 64, 1)
    assert "nearly black" in read().notes[0]
    assert read("b/4.png", size=(5, 9)).train.x.shape == (4, 5, 9, 3)


def test_the_cache_decodes_once_and_notices_changes(read, root, save_image, monkeypatch):
    before, decoded, decode = read("a/1.png", "b/2.png", "unlabelled/3.png"), [], pictures.decode
    monkeypatch.setattr(pictures, "nearly_black", lambda _: False)
    monkeypatch.setattr(pictures, "decode", lambda *given: decoded.append(1) or decode(*given))
    (root / "unlabelled/3.png").rename(root / "b/3.png")
    np.testing.assert_array_equal(read().train.x, before.train.x)
    assert not decoded
    stamp = (root / "a/1.png").stat().st_mtime_ns
    os.utime(save_image(root / "a/1.png", 255 - before.train.x[0]), ns=(stamp, stamp))
    np.testing.assert_array_equal(read().train.x[0], 255 - before.train.x[0])
    assert len(decoded) == 1


def test_a_cache_cut_by_a_kill_is_repaired(tmp_path):
    keys = [bytes([i]) * 16 for i in range(3)]

    def fetch():
        compute = lambda places: (np.full(4, i, np.uint8) for i in places)  # noqa: E731
        return rows.fetch(tmp_path, keys, compute, (4,), np.uint8)[0][:].tolist()

    expected = fetch()
    os.truncate(tmp_path / "rows", 6)
    assert fetch() == expected == [[0] * 4, [1] * 4, [2] * 4]


def test_limits_are_refused_before_decoding(root, read, monkeypatch):
    monkeypatch.setattr(pictures, "digest", None)
    monkeypatch.setattr("jaxssl.data.splits.MOST_CLASSES", 2)
    with pytest.raises(UserError, match="3 classes, but the limit is 2"):
        read("a/1.png", "b/2.png", "c/3.png")
    with pytest.raises(UserError, match="1 to 256"):
        read(size=(257, 8))


def test_facescrub_keeps_the_100_people_with_most_photos(root, read):
    read(*(f"p{i:03}/{j}.png" for i in range(102) for j in range(1 if i in (0, 50) else 2)))
    source = read_source(replace(shipped("facescrub_etgan").data, source=str(root)))
    assert source.classes == tuple(f"p{i:03}" for i in range(102) if i not in (0, 50))
    assert source.train.x.shape == (200, 64, 64, 3)


def test_a_set_too_large_for_memory_streams_to_the_same_weights(
    tiny, digit_folder, tmp_path, monkeypatch
):
    method = replace(shipped("mnist_supervised").method, classifier=tiny.method.classifier)
    experiment = replace(tiny, method=method, steps=10, data=Data(source=str(digit_folder)))
    in_memory = train(experiment, tmp_path / "a")
    monkeypatch.setattr(rows, "_IN_MEMORY", 0)
    streamed = train(experiment, tmp_path / "b")
    assert isinstance(streamed.dataset.train.x, rows.StoredRows)
    assert (in_memory.summary["feed"], streamed.summary["feed"]) == ("resident", "stream")
    chex.assert_trees_all_equal(in_memory.model.state, streamed.model.state)
