import numpy as np
import pytest

from jaxssl.data.attributes import read_attributes
from jaxssl.data.dataset import validation_classes
from jaxssl.data.reading import Reading, read_source
from jaxssl.data.splits import ZeroShot
from jaxssl.errors import UserError

CLEAN = "class,stripes,size\nzèbre,1,0.5\n007,0,2\n=cat,0,-1.25\n"
EXPECTED = {"zèbre": [1, 0.5], "007": [0, 2], "=cat": [0, -1.25]}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN + "Total,1,1.25\n", "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ";").replace(".", ","), "cp1252"),
        ("Animals, by me\n\n" + CLEAN.replace("class", " Label ") + ",,\n", "utf-8"),
        (CLEAN.replace("\n", ",\n").replace("=cat", "'=cat") + "007,0,2.0\n", "utf-8"),
        (
            ",stripes,name,size,note\n0,Yes,ze\u0300bre,.5,a\n1,no,007,2,\n2,FALSE,=cat,-1.25,b",
            "utf-8",
        ),
        (CLEAN.removeprefix("class"), "utf-8"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    found = read_attributes(tmp_path / "t.csv").embeddings
    assert {name: row.tolist() for name, row in found.items()} == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("cat,1,0\ndog,0,1\n", "no header .*cat,1,0"),
        (CLEAN.replace(",2", ","), "line 3, column 'size': '' is not a number"),
        (CLEAN.replace(",2", ",nan"), "line 3, column 'size'"),
        (CLEAN.replace(",2", ',"2,000"'), "decimals or thousands"),
        (CLEAN.replace("0.5", "0,5"), "line 2: there are more cells"),
        (CLEAN + "Zèbre,1,1\n", "lines 2 and 5"),
        (CLEAN + "dog,0,2\n", "'007' and 'dog' have the same attributes"),
        (CLEAN + ",1,3\n", "line 5: the class has no name"),
        ("class,colour\ncat,black\n", "no column of numbers"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        read_attributes(tmp_path / "t.csv")


def test_classes_without_images_are_unseen(tmp_path, save_image):
    for name in ("train/cat/1", "train/dog/2", "test/fox/3", "unlabelled/4"):
        save_image(tmp_path / "data" / f"{name}.png")
    reading = Reading(source=str(tmp_path / "data"), attributes=str(tmp_path / "t.csv"))
    (tmp_path / "t.csv").write_text("class,size\nfox,3\ndog,5\nant,1\ncat,2\n")
    source = read_source(reading)
    assert (source.classes, source.zero_shot.unseen) == (("ant", "cat", "dog", "fox"), (0, 3))
    assert source.zero_shot.embeddings.ravel().tolist() == [0, 0.25, 1, 0.5]
    (tmp_path / "t.csv").write_text("class,size\nfox,3\ndogs,4\ncat,2\n")
    with pytest.raises(UserError, match=r"(?s)no row for 'dog'.*Is 'dogs'"):
        read_source(reading)


def test_drawn_validation_classes_are_seen_and_apart():
    zero_shot = ZeroShot(embeddings=np.eye(8), unseen=(2,))
    sets = validation_classes(zero_shot, 0)
    assert (np.shape(sets), len(np.setdiff1d(sets, [2]))) == ((3, 2), 6)
    assert sets != validation_classes(zero_shot, 1)


def test_numbered_labels_match_their_rows(tmp_path):
    np.savez(tmp_path / "d.npz", x_train=np.eye(3), y_train=[10, 9, -1])
    reading = Reading(source=str(tmp_path / "d.npz"), attributes=str(tmp_path / "t.csv"))
    (tmp_path / "t.csv").write_text("class,size\n10,3\n9,5\n2,1\n")
    source = read_source(reading)
    assert (source.classes, source.zero_shot.embeddings.ravel().tolist()) == (
        (2, 9, 10),
        [0, 1, 0.5],
    )
    (tmp_path / "t.csv").write_text("class,size\n10,3\n9,4\n")
    with pytest.raises(UserError, match="none is unseen"):
        read_source(reading)
