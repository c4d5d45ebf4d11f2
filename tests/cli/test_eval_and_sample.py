import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from jaxssl.data.reading import Reading, read_source
from jaxssl.errors import UserError
from jaxssl.methods.variants import labels_only
from jaxssl.quality.judge import judge_of
from jaxssl.quality.samples import Jury
from jaxssl.report.samples import write_samples
from jaxssl.train.loop import train
from jaxssl.train.model import Model

DIGITS = read_source(Reading(source="digits"))


@pytest.fixture(scope="module")
def supervised(tiny, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("supervised")
    train(replace(tiny, method=labels_only(tiny.method), steps=50), workdir)
    return workdir


def test_eval_repeats_the_error_and_adds_the_judges_verdict(command, finished, tmp_path, capsys):
    workdir = shutil.copytree(finished[0], tmp_path / "run")
    assert command("eval", workdir) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["test_error"] == finished[1].summary["test_error"]
    assert scores["judge_test_error"] < 5
    assert json.loads((workdir / "summary.json").read_text()).items() >= scores.items()
    assert {"sample_accuracy", "frechet_distance", "variety"} < scores.keys()
    assert min(Image.open(workdir / f"{n}.png").width for n in ("features", "sample_quality")) > 500
    assert judge_of(DIGITS).summary["test_error"] == scores["judge_test_error"]
    assert "Training a judge" not in capsys.readouterr().err


def test_the_judge_tells_real_images_from_wrong_and_collapsed_ones(finished, monkeypatch):
    jury, model = Jury(judge_of(DIGITS), DIGITS.train), finished[1].model
    x, y = DIGITS.test.x / 255, DIGITS.test.y

    def verdict(pick):
        monkeypatch.setattr(model, "generate", lambda _, labels: x[[pick(k) for k in labels]])
        return jury.verdict(model)

    rng = np.random.default_rng(0)
    real = verdict(lambda k: rng.choice(np.flatnonzero(y == k)))
    wrong = verdict(lambda k: np.argmax(y == (k + 1) % 10))
    assert real["sample_accuracy"] > 95 > 15 > wrong["sample_accuracy"]
    assert (real["variety"], wrong["variety"]) == pytest.approx((1, 0), abs=0.15)
    assert real["frechet_distance"] < wrong["frechet_distance"] / 3


def test_too_few_labels_make_no_judge():
    with pytest.raises(UserError, match="needs 50 labelled"):
        judge_of(replace(DIGITS, train=DIGITS.train.take(np.arange(300))))


def test_eval_scores_other_data_by_class_name(command, supervised, tmp_path, capsys):
    rows = DIGITS.test.y >= 5  # Absent classes shift nothing.
    np.savez(tmp_path / "d.npz", x_test=DIGITS.test.x[rows], y_test=DIGITS.test.y[rows].astype(str))
    assert command("eval", supervised, tmp_path / "d.npz") == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["n_test"], "variety" in scores) == (rows.sum(), False)
    assert scores["test_error"] < 50
    np.savez(tmp_path / "d.npz", x_test=DIGITS.test.x[:1], y_test=[11])
    assert command("eval", supervised, tmp_path / "d.npz") == 1
    assert "no class '11'" in capsys.readouterr().err


def test_a_folder_of_samples_reads_back_as_labelled_data(command, finished, tmp_path):
    for name in ("grid.png", "folder", "arrays.npz"):
        assert command("sample", finished[0], "--out", tmp_path / name, "--per-class", 3) == 0
    assert Image.open(tmp_path / "grid.png").size == (150, 500)
    files, arrays = (
        read_source(Reading(source=str(tmp_path / n))) for n in ("folder", "arrays.npz")
    )
    np.testing.assert_array_equal(files.train.x, arrays.train.x)
    assert files.train.y.tolist() == arrays.train.y.tolist() == np.arange(10).repeat(3).tolist()
    assert command("sample", finished[0], "--out", tmp_path / "folder") == 1


def test_class_names_cannot_leave_the_folder(finished, tmp_path):
    model = finished[1].model
    described = replace(model.description, classes=("..", "a/b"))
    write_samples(Model(model.method, model.state, described), tmp_path, 1, 0, interpolate=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["%2E.", "a%2Fb"]


def test_an_interpolation_joins_its_ends_in_small_steps(finished):
    plain, walk = (finished[1].model.samples(9, interpolate=flag) for flag in (False, True))
    np.testing.assert_allclose(walk[:, [0, -1]], plain[:, [0, -1]], atol=1e-5)
    assert abs(np.diff(walk, axis=1)).mean() < abs(np.diff(plain, axis=1)).mean() / 3


def test_sampling_without_a_generator_is_explained(command, supervised, tmp_path, capsys):
    assert command("sample", supervised, "--out", tmp_path / "a.png") == 1
    assert "supervised trained no generator" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
