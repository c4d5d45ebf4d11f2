"""Label tables as spreadsheets and people save them."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxssl.data.tables import list_table, read_table, to_csv
from jaxssl.errors import UserError

CLEAN = 'path,label\ncats/1.png,café\ncats/2.png,"a, b"\ncats/é.png,\n'
EXPECTED = [("1.png", "café"), ("2.png", "a, b"), ("é.png", None)]


@pytest.fixture
def read(tmp_path):
    (tmp_path / "cats").mkdir()
    for name in ("1.png", "2.png", "3.png", "4.png", "é.png"):
        (tmp_path / "cats" / name).touch()

    def listed(text, saved_as="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.replace("ROOT", str(tmp_path)).encode(saved_as))
        entries, listed.notes = list_table(tmp_path / "t.csv", **options)
        return [(entry.path.removeprefix(f"{tmp_path}/cats/"), entry.label) for entry in entries]

    return listed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_crlf(read, encoding):
    assert read(CLEAN.replace("\n", "\r\n"), encoding) == EXPECTED
    assert bool(read.notes) == (not encoding.startswith("utf-8"))


def test_the_encoding_can_be_overridden(read):
    assert read("path,label\ncats/1.png,кот", "cp1251", encoding="cp1251") == [("1.png", "кот")]


@pytest.mark.parametrize(
    "text",
    [
        "path;label\ncats/1.png;café\ncats/2.png;a, b\ncats/é.png;-1",
        "path\tlabel\ncats/1.png\tcafé\ncats/2.png\ta, b\ncats/é.png\t ",
        'id, Label ,FILE,x\n1, café ,cats/1.png,\n2, "a, b",cats/2.png,y\n3,,cats/é.png',
        f"My labels\n,,\n\n{CLEAN}\n,\n",
        f"sep=,\n{CLEAN}",
        CLEAN.replace("cats/1", "cats\\1").replace("cats/2", "ROOT/cats/2"),
        CLEAN + "./cats/1.png,café",
        unicodedata.normalize("NFD", CLEAN),
    ],
)
def test_other_ways_to_write_the_same_table(read, text):
    assert read(text) == EXPECTED


def test_labels_are_text(read):
    labels = ["NA", "None", "007", "7"]
    rows = "".join(f"cats/{i}.png,{label}\n" for i, label in enumerate(labels, 1))
    assert [label for _, label in read(f"path,label\n{rows}")] == labels


def test_paths_alone_serve_for_prediction(read):
    assert read("path\ncats/1.png", labelled=False) == [("1.png", None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,kind\ncats/1.png,a", r"missing. Found: \['path', 'kind'\]\nExpected .*label"),
        ("path,label,class\ncats/1.png,a,a", "two columns"),
        ("cats/1.png,a\ncats/2.png,b", r"no header .*cats/1.png,a"),
        ("", "no header"),
        ("path,label", "lists no files"),
        ("path,label\ncats/1.png,Cat\ncats/2.png,cat", "'Cat' and 'cat'"),
        ("Title\n\npath,label\ncats/1.png,a\ncats\\1.png,b", "lines 4 and 5.*different labels"),
        ("path,label,split\ncats/1.png,a,train\ncats/1.png,a,Test", "both train and test"),
        ("path,label,split\ncats/1.png,a,dev", "line 2: the split is 'dev'"),
        ("path,label\n\nx.png,a\ny.png,b", r"2 files that do not exist:\n  line 3: /.*/x.png"),
        ("path,label\ncats/1.png,a\0", "control character"),
        ("path,label\ncats/1.png,a,b", "line 2: there are more cells"),
        ('path,label\ncats/1.png,"a\ncats/2.png,b', "quotes"),
    ],
)
def test_an_ambiguous_table_is_explained(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_formulas_become_text_and_numbers_stay():
    cells = ["=1+1", "+a", "-b", "@c", "\td", "-1.5", "+3", "'x"]
    assert to_csv(["h"], [cells]) == b"h\r\n'=1+1,'+a,'-b,'@c,'\td,-1.5,+3,'x\r\n"


@given(st.lists(st.text("'=+-@\t\r\n\",;é1a", min_size=1), min_size=1, max_size=4))
def test_what_is_written_reads_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(to_csv(("path", "label"), [(name, "a") for name in names]))
    assert [line.cells["path"] for line in read_table(path, ("path", "label"))[0]] == names
