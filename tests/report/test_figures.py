import shutil

import numpy as np
from PIL import Image

from jaxssl.report.figures import curves, draw_figures, sample_grid


def test_the_grid_has_a_row_per_class():
    samples = np.zeros((2, 3, 48, 48, 1))
    samples[1, 2] = 0.2
    grid = np.asarray(sample_grid(samples))
    assert grid.shape == (100, 150, 3)
    assert grid[25::50, 25::50, 0].tolist() == [[0, 0, 0], [0, 0, 51]]


def test_curves_have_a_panel_per_player_and_a_line_per_term():
    rows = [{"step": 1, "d/loss": 1.0, "c/vat": 2.0}, {"step": 2, "c/vat": 3.0, "c/generated": 4.0}]
    panels = {axes.get_title(): axes.lines for axes in curves(rows).axes}
    assert list(panels) == ["Discriminator", "Classifiers"]
    assert [line.get_xydata().tolist() for line in panels["Classifiers"]] == [
        [[1, 2], [2, 3]],
        [[2, 4]],
    ]


def test_an_image_run_gets_samples_and_curves(finished, tmp_path):
    workdir, (model, dataset, _) = finished
    shutil.copy(workdir / "metrics.jsonl", tmp_path)
    draw_figures(tmp_path, model, dataset)
    assert {path.name for path in tmp_path.glob("*.png")} == {"curves.png", "samples.png"}
    assert Image.open(tmp_path / "samples.png").size == (16 * 50, 10 * 50)
