import json
import shutil
from dataclasses import replace
from pathlib import Path

import chex
import jax
import numpy as np
import pytest

from jaxssl.data.reading import Reading, read_source
from jaxssl.errors import UserError
from jaxssl.train.checkpoints import Checkpoints
from jaxssl.train.folder import claim
from jaxssl.train.logs import read_metrics
from jaxssl.train.loop import train
from jaxssl.train.model import load_model


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != ".lock"}


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "run")


def with_data(experiment, **changes):
    return replace(experiment, data=replace(experiment.data, **changes))


def board_rows(workdir):
    from tensorboardX.proto.event_pb2 import Event

    from jaxssl.data.tensorflow import import_tensorflow

    files = [str(path) for path in workdir.glob("tensorboard/*")]
    events = map(
        Event.FromString, import_tensorflow().data.TFRecordDataset(files).as_numpy_iterator()
    )
    return [
        {"step": e.step} | {v.tag: v.simple_value for v in e.summary.value}
        for e in events
        if e.step
    ]


def test_a_run_learns_and_fills_its_folder(finished):
    workdir, (model, dataset, summary) = finished
    assert summary == json.loads((workdir / "summary.json").read_text())
    expected = {"method": "etgan", "steps": 300, "n_labelled": 50, "n_test": 450, "resumed_from": 0}
    assert summary.items() >= expected.items()
    assert summary["test_error"] < 35
    assert summary["wall_seconds"] > summary["compile_seconds"] + 300 / summary["steps_per_second"]
    players = model.state.generator, model.state.discriminator, model.state.classifiers
    assert summary["n_parameters"] == sum(
        x.size for p in players for x in jax.tree.leaves(p.params)
    )
    assert Checkpoints(workdir).steps() == [60, 120, 180, 240, 300]
    rows = read_metrics(workdir)
    assert [row["step"] for row in rows] == list(range(10, 301, 10))
    assert [row["step"] for row in rows if "c/generated" in row] == list(range(80, 301, 10))
    assert board_rows(workdir) == rows
    wrong = load_model(workdir).probabilities(dataset.test.x).argmax(axis=1) != dataset.test.y
    assert summary["test_error"] == pytest.approx(100 * wrong.mean())


def test_predictions_do_not_depend_on_the_batch(finished):
    model, dataset, _ = finished[1]
    whole = model.probabilities(dataset.test.x)
    np.testing.assert_allclose(model.probabilities(dataset.test.x, batch_size=7), whole, atol=1e-5)
    np.testing.assert_allclose(model.probabilities(dataset.test.x[-1:]), whole[-1:], atol=1e-5)
    with pytest.raises(UserError, match="takes uint8"):
        model.probabilities(dataset.test.x / 255)


@pytest.mark.parametrize(("step", "feed"), [(60, "resident"), (180, "stream")])
def test_a_resumed_run_equals_an_unbroken_one(tiny, finished, copy, step, feed):
    for later in range(step + 60, 301, 60):
        shutil.rmtree(copy / "checkpoints" / str(later))
    (copy / "summary.json").unlink()
    with (copy / "metrics.jsonl").open("a") as file:
        file.write('{"step": 3')
    model, _, summary = train(with_data(tiny, feed=feed), copy)
    chex.assert_trees_all_equal(model.state, finished[1].model.state)
    assert (summary["resumed_from"], summary["feed"]) == (step, feed)
    assert read_metrics(copy) == read_metrics(finished[0]) == board_rows(copy)


def test_intervals_do_not_change_the_result_but_the_seed_does(tiny, finished, tmp_path):
    expected = finished[1].model.state
    other = train(replace(tiny, log_every=7, save_every=41), tmp_path / "a").model.state
    chex.assert_trees_all_equal(other, expected)
    assert Checkpoints(tmp_path / "a").steps() == [41, 82, 164, 205, 287, 300]
    reseeded = train(replace(tiny, seed=1), tmp_path / "b").model.state
    assert (reseeded.real_means.means != expected.real_means.means).any()


def test_hidden_labels_and_the_test_split_do_not_reach_the_weights(tiny, finished, tmp_path):
    train_split = finished[1].dataset.train
    np.savez(tmp_path / "d.npz", x_train=train_split.x, y_train=train_split.y)
    result = train(with_data(tiny, source=str(tmp_path / "d.npz")), tmp_path / "run")
    chex.assert_trees_all_equal(result.model.state, finished[1].model.state)
    assert (result.summary["n_test"], result.summary["test_error"]) == (0, None)


def test_validation_is_logged_at_saves_and_agrees_with_the_summary(tiny, tmp_path):
    summary = train(with_data(tiny, validation=0.2), tmp_path).summary
    logged = {
        r["step"]: r["validation_error"] for r in read_metrics(tmp_path) if "validation_error" in r
    }
    assert list(logged) == [60, 120, 180, 240, 300]
    assert logged[300] == summary["validation_error"]


def test_a_finished_run_is_left_alone(tiny, finished, copy):
    before = contents(copy)
    assert train(tiny, copy).summary == finished[1].summary
    assert contents(copy) == before


def test_more_steps_extend_a_run(tiny, copy, capsys):
    summary = train(replace(tiny, steps=340), copy).summary
    assert (summary["steps"], summary["resumed_from"]) == (340, 300)
    assert "Schedules move" in capsys.readouterr().out


def test_changed_settings_are_listed_and_nothing_is_touched(tiny, copy):
    before = contents(copy)
    with pytest.raises(UserError, match=r"steps: was 300, now 200\n  seed: was 0, now 4"):
        train(replace(tiny, steps=200, seed=4), copy)
    assert contents(copy) == before


def test_changed_data_is_refused(tiny, copy, tmp_path):
    source = read_source(Reading(source="digits"))
    source.train.x[5, 4, 4] ^= 1
    splits = {f"{k}_{s}": getattr(getattr(source, s), k) for k in "xy" for s in ("train", "test")}
    np.savez(tmp_path / "d.npz", **splits)
    with pytest.raises(UserError, match="contents of the data"):
        train(with_data(tiny, source=str(tmp_path / "d.npz")), copy)


@pytest.mark.parametrize("name", ["summary.json", "config.json", "samples.png"])
def test_somebody_elses_files_are_not_overwritten(tiny, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(UserError, match="another"):
        train(tiny, tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_a_folder_in_use_is_refused(tiny, finished, copy):
    with (
        claim(copy, tiny, finished[1].dataset.description),
        pytest.raises(UserError, match="another process"),
    ):
        train(tiny, copy)


def test_a_damaged_checkpoint_is_named(tiny, copy):
    shutil.rmtree(copy / "checkpoints/300/state")
    with pytest.raises(UserError, match=r"cannot read the checkpoint .*300"):
        train(tiny, copy)


def test_a_newer_format_is_refused(copy):
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"format_version": 99}))
    with pytest.raises(UserError, match="format 99"):
        load_model(copy)


def test_a_run_of_format_1_still_opens():
    stored = Path(__file__).parent / "format1"
    expected = json.loads((stored / "expected.json").read_text())
    model = load_model(stored)
    probabilities = model.probabilities(np.array(expected["x"], np.uint8))
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-4)
    np.testing.assert_allclose(
        model.samples(1).mean(axis=(1, 2, 3, 4)), expected["samples"], atol=1e-4
    )


def test_a_run_from_before_a_field_was_added_resumes(tiny, finished, copy):
    config = json.loads((copy / "config.json").read_text())
    del config["method"]["pseudo_labels"], config["method"]["weights"]["stability"]
    (copy / "config.json").write_text(json.dumps(config))
    assert train(tiny, copy).summary == finished[1].summary
