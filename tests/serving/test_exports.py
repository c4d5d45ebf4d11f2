"""Every way to a label gives the same one."""

import json
import zipfile
from pathlib import Path

import jax
import numpy as np
import onnxruntime
import pytest

from jaxssl import SemiSupervisedClassifier
from jaxssl.data.images import decode
from jaxssl.data.tables import list_table
from jaxssl.errors import UserError
from jaxssl.methods import METHODS
from jaxssl.methods.mixture import Mixture
from jaxssl.serving import exports
from jaxssl.serving.predictor import Predictor, load_predictor
from jaxssl.train.model import Model


def run_stablehlo(file, x):
    with zipfile.ZipFile(file) as archive:
        assert b"committee.py" not in archive.read("model.stablehlo")
        model = jax.export.deserialize(bytearray(archive.read("model.stablehlo")))
        return json.loads(archive.read("model.json")), np.asarray(model.call(x))


def run_onnx(file, x):
    session = onnxruntime.InferenceSession(file)
    about = json.loads(session.get_modelmeta().custom_metadata_map["jaxssl"])
    return about, session.run(["probabilities"], {"x": x})[0]


@pytest.fixture(scope="module")
def on_features(digit_folder, small_backbone, command, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("on_features")
    flags = "--recipe", "features", "--backbone", small_backbone, "--use-unlabelled", "always"
    assert command("fit", digit_folder, "--workdir", workdir, *flags) == 0
    return workdir


@pytest.mark.parametrize(("run", "side", "channels"), [("fitted", 8, 1), ("on_features", 224, 3)])
def test_fit_eval_the_estimator_and_both_exports_agree(
    run, side, channels, request, command, tmp_path, capsys
):
    workdir = request.getfixturevalue(run)
    entries = [entry for entry in list_table(workdir / "predictions.csv").entries if entry.label]
    paths, labels, _ = zip(*entries[::10], strict=True)
    capsys.readouterr()
    assert command("eval", workdir, workdir / "predictions.csv") == 0
    assert json.loads(capsys.readouterr().out)["test_error"] == 0
    estimator = SemiSupervisedClassifier.load(workdir)
    small = np.stack([decode(path, None)[..., 0] for path in paths])
    assert estimator.predict(small).tolist() == list(labels)
    x = np.stack([decode(path, (side, side))[..., :channels] for path in paths])
    for name, run_export in {"model.zip": run_stablehlo, "model.onnx": run_onnx}.items():
        assert command("export", workdir, "--out", tmp_path / name) == 0
        about, p = run_export(tmp_path / name, x)
        assert (about["format_version"], about["input_shape"]) == (1, [side, side, channels])
        assert [about["classes"][k] for k in p.argmax(axis=1)] == list(labels)
        np.testing.assert_allclose(p, estimator.predict_proba(small), atol=5e-3)


@pytest.mark.parametrize("kind", METHODS)
def test_every_method_exports(kind, small_problem, finished, tmp_path):
    method, state, batch, reference = small_problem(kind)
    if kind is Mixture:  # It starts without an opinion.
        state, _ = method.step(None, state, batch, 0.0)
    state = jax.jit(method.finish)(jax.random.key(0), state, reference)
    model, x = Model(method, state, finished[1].model.description), finished[1].dataset.test.x[:5]
    for export, run_export in {exports.stablehlo: run_stablehlo, exports.onnx: run_onnx}.items():
        (tmp_path / "model").write_bytes(export(Predictor(model)))
        np.testing.assert_allclose(
            run_export(tmp_path / "model", x)[1], model.probabilities(x), atol=2e-3
        )


def test_other_backbone_weights_are_noticed(on_features, digit_folder, monkeypatch):
    predictor = load_predictor(on_features)
    monkeypatch.setitem(vars(predictor.model.description), "backbone_digest", "other")
    with pytest.raises(UserError, match="have changed"):
        predictor([str(next(digit_folder.glob("*/*.png")))])


def test_features_are_written_with_their_paths_and_labels(
    on_features, digit_folder, small_backbone, command, tmp_path
):
    out = tmp_path / "features.npz"
    assert command("features", digit_folder, "--out", out, "--backbone", small_backbone) == 0
    x, y, paths = (np.load(out)[f"{key}_train"] for key in ("x", "y", "paths"))
    folders = [Path(path).parent.name.replace("unlabelled", "-1") for path in paths]
    assert (x.shape, y.tolist()) == ((len(paths), 128), folders)
    predictor = load_predictor(on_features)
    np.testing.assert_array_equal(
        predictor(x).probabilities, predictor(paths.tolist()).probabilities
    )
