"""`jaxssl fit`, and the commands that use its folder."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from jaxssl.data.augment import Augment
from jaxssl.data.reading import Reading, read_source
from jaxssl.fitting import checking, recipes
from jaxssl.fitting.options import Options
from jaxssl.serving.predictor import load_predictor

NAMES = ["'=zero", "<img src=x>één", "two, $b$"]  # As a CSV file has them.


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def summary(workdir):
    return json.loads((workdir / "summary.json").read_text())


def test_fit_labels_the_rest_and_estimates_its_accuracy(fitted, digit_folder):
    *rows, broken = table(fitted / "predictions.csv")
    assert len(rows) + 1 == len(list(digit_folder.glob("unlabelled/*")))
    assert np.mean([row["label"] == NAMES[int(row["path"][-5])] for row in rows]) > 0.9
    assert (broken["path"][-7:], broken["label"], broken["note"][:10]) == (
        "cut.jpg",
        "",
        "unreadable",
    )
    found = summary(fitted)
    assert (found["n_labelled"], found["n_held_out"]) == (36, 36)
    assert found["estimates"].keys() == {"semi_supervised", "labels_only"}
    asked = table(fitted / "label_next.csv")
    assert len({row["path"] for row in asked} & {row["path"] for row in rows}) == 20
    confidence = [np.mean([float(row["confidence"]) for row in part]) for part in (asked, rows)]
    assert confidence[0] < confidence[1]


def test_predictions_read_back_as_a_label_table(fitted):
    source = read_source(Reading(source=str(fitted / "predictions.csv")))
    assert source.classes == ("<img src=x>één", "=zero", "two, $b$")


def test_predict_agrees_on_a_folder_a_file_a_table_and_an_array(
    fitted, digit_folder, command, tmp_path
):
    expected, out = table(fitted / "predictions.csv"), tmp_path / "out.csv"

    def predicted(data):
        assert command("predict", fitted, data, "--out", out) == 0
        return table(out)

    by_path = sorted(expected, key=lambda row: row["path"])
    assert (
        predicted(digit_folder / "unlabelled") == predicted(fitted / "predictions.csv") == by_path
    )
    assert predicted(expected[5]["path"]) == [expected[5]]
    pool = read_source(Reading(source=str(digit_folder))).train
    np.savez(tmp_path / "d.npz", x_train=pool.x[:1], x_test=pool.x[pool.y < 0, ..., 0])
    rows = predicted(tmp_path / "d.npz")
    assert [(r["index"], r["label"]) for r in rows] == [
        (str(i), row["label"]) for i, row in enumerate(expected[:-1])
    ]
    assert command("predict", fitted, out, "--out", out) == 1
    assert table(out) == rows


def test_the_same_command_repeats_nothing_and_new_labels_start_a_round(
    digit_folder, command, tmp_path, monkeypatch
):
    data = shutil.copytree(digit_folder, tmp_path / "data")
    workdir = data / "out"  # Its figures must not become a class.
    arguments = "fit", data, "--workdir", workdir, "--steps", 20
    assert command(*arguments) == 0
    first = (workdir / "predictions.csv").read_bytes()
    (workdir / "predictions.csv").write_bytes(edited := first + b"a note of mine\r\n")
    with monkeypatch.context() as patch:
        patch.setattr(checking, "held_out", None)
        assert command(*arguments) == 0
    assert (workdir / "predictions.csv").read_bytes() == edited

    typed, moved = (row["path"] for row in table(workdir / "label_next.csv")[:2])
    (workdir / "label_next.csv").write_text(f"path;label\n{typed};two, $b$")
    Path(moved).rename(data / "=zero" / "moved.png")
    for _ in range(2):
        assert command(*arguments) == 0
        assert summary(workdir)["n_labelled"] == 38
    assert sorted(path.name for path in workdir.glob("round-*")) == ["round-1", "round-2"]
    assert (workdir / "round-1/predictions.csv").read_bytes() == first
    assert (workdir / "round-1/edited-predictions.csv").read_bytes() == edited
    assert not {typed, moved} & {row["path"] for row in table(workdir / "predictions.csv")}
    assert command("eval", workdir) == 0


def test_somebody_elses_predictions_are_not_overwritten(digit_folder, command, tmp_path, capsys):
    (tmp_path / "predictions.csv").write_text("mine")
    assert command("fit", digit_folder, "--workdir", tmp_path) == 1
    assert "did not make it" in capsys.readouterr().err
    assert (tmp_path / "predictions.csv").read_text() == "mine"


def test_one_label_a_class_gives_no_estimate_and_a_budget_sets_the_length(
    command, tmp_path, capsys
):
    x = np.random.default_rng(0).random((30, 4, 4))
    np.savez(tmp_path / "d.npz", x_train=x, y_train=[3, 7] + [-1] * 28)
    assert command("fit", tmp_path / "d.npz", "--workdir", tmp_path / "w", "--minutes", 0.01) == 0
    assert "too few labels to estimate" in capsys.readouterr().out
    assert summary(tmp_path / "w").items() >= {"chosen": "labels_only", "steps": 20}.items()
    assert [row["index"] for row in table(tmp_path / "w/predictions.csv")] == list(
        map(str, range(2, 30))
    )


@pytest.mark.parametrize(
    ("shape", "recipe", "backbone", "size"),
    [
        ((28, 28), "auto", False, None),
        ((100, 200), "auto", True, None),
        ((100, 200), "gan", False, (32, 64)),
        ((28, 28), "features", True, None),
        ((500,), "auto", False, None),
    ],
)
def test_small_images_train_from_pixels_and_photos_on_features(shape, recipe, backbone, size):
    arrays = {"x_train": np.zeros((2, *shape), np.uint8)}
    reading, _ = recipes.choose_reading(arrays, Reading(source=""), Options(recipe=recipe))
    assert (bool(reading.backbone), reading.size) == (backbone, size)


def test_a_folder_of_format_1_still_opens():
    stored = Path(__file__).parent / "format1"
    expected = json.loads((stored / "expected.json").read_text())
    found = load_predictor(stored)(np.linspace(0.47, 0.53, 3)[:, None] + np.zeros(128))
    np.testing.assert_allclose(found.probabilities, expected["probabilities"], atol=1e-4)
    assert found.unusual.tolist() == expected["unusual"]


def test_a_round_keeps_the_recipe_that_it_started_with(
    fitted, digit_folder, command, tmp_path, monkeypatch
):
    workdir = shutil.copytree(fitted, tmp_path / "copy")
    monkeypatch.setattr(recipes, "_warp", lambda *_: Augment(shift=3.0))
    assert command("fit", digit_folder, "--workdir", workdir, "--steps", 300) == 0
    assert table(workdir / "round-1/predictions.csv") == table(fitted / "predictions.csv")
    assert not (workdir / "round-2").exists()
