"""The made-up shapes of examples/, through every command."""

import csv
import json
import runpy
from pathlib import Path

import numpy as np
import onnxruntime

from jaxssl.data.images import decode

SHAPES = runpy.run_path(Path(__file__).parents[2] / "examples" / "shapes.py")


def test_classes_without_images_are_recognised(tmp_path, command, monkeypatch):
    data, run = tmp_path / "shapes", tmp_path / "run"
    SHAPES["write"](data)
    monkeypatch.chdir(data)
    flags = "--attributes", "classes.csv", "--recipe", "pixels", "--steps", 300
    assert command("fit", data, "--workdir", run, *flags) == 0
    monkeypatch.chdir(tmp_path)
    summary = json.loads((run / "summary.json").read_text())
    assert summary["zsl_accuracy"] > 80
    assert summary["gzsl_h"] > 60
    assert summary["estimates"]["zero_shot"]["classes"] == 6

    assert command("predict", run, data / "unlabelled", "--out", "labels.csv") == 0
    assert Path("labels.csv").read_bytes() == (run / "predictions.csv").read_bytes()
    rows = list(csv.DictReader(Path("labels.csv").read_text().splitlines()))
    assert len(SHAPES["UNSEEN"] & {row["label"] for row in rows}) > 3

    assert command("export", run, "--out", "model.onnx") == 0
    session = onnxruntime.InferenceSession("model.onnx")
    classes = json.loads(session.get_modelmeta().custom_metadata_map["jaxssl"])["classes"]
    (p,) = session.run(None, {"x": np.stack([decode(row["path"], None) for row in rows])})
    assert [classes[k] for k in p.argmax(axis=1)] == [row["label"] for row in rows]

    assert command("report", run) == 0
    page = (run / "report.html").read_text()
    for heading in (
        "Zero-shot accuracy",
        "Accuracy over training",
        "Real and generated",
        "Taken for",
    ):
        assert f"<h2>{heading}" in page
