"""The figures that every run gets: curves, and samples or the decision boundary."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from PIL import Image

from jaxssl.data.dataset import Dataset
from jaxssl.data.splits import Split
from jaxssl.methods.base import Embedding, generator_kind
from jaxssl.report.drawing import class_colours, save_png
from jaxssl.report.zero_shot import accuracy_curves, generated_features
from jaxssl.train.folder import ACCURACY, BOUNDARY, CURVES, FEATURES, SAMPLES
from jaxssl.train.logs import Row, read_metrics
from jaxssl.train.model import Model
from jaxssl.types import UNLABELLED

_COLUMNS, _SMALLEST_TILE = 16, 48
_PANELS = {
    "d": "Discriminator",
    "c": "Classifiers",
    "r": "Reconstruction network",
    "g": "Generator",
    "share": "Share of unlabelled examples",
    "validation": "Validation, %",
}


def draw_figures(workdir: Path, model: Model, dataset: Dataset) -> None:
    """Write the figures that suit the model and its data."""
    figures: dict[str, Figure | Image.Image] = {CURVES: curves(read_metrics(workdir))}
    if model.description.shape == (2,):
        figures[BOUNDARY] = boundary(model, dataset.train)
    elif len(model.description.shape) == 3 and generator_kind(model.method):
        figures[SAMPLES] = sample_grid(model.samples(_COLUMNS))
    if model.description.unseen:
        if held_out := dataset.validation or dataset.test:
            on = "validation" if dataset.validation else "test"
            figures[ACCURACY] = accuracy_curves(workdir, model, held_out, on)
        if generator_kind(model.method) == "conditional" and isinstance(model.method, Embedding):
            figures[FEATURES] = generated_features(model, held_out or dataset.train)
    for name, figure in figures.items():
        save_png(workdir / name, figure)


def sample_grid(samples: np.ndarray) -> Image.Image:
    """A row per class and a column per noise vector. Small images are enlarged without blur."""
    pixels = (samples * 255).round().astype(np.uint8)
    pixels = pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., :1].repeat(3, axis=-1)
    zoom = -(-_SMALLEST_TILE // max(pixels.shape[2:4]))
    pixels = pixels.repeat(zoom, axis=2).repeat(zoom, axis=3)
    pixels = np.pad(pixels, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=255)
    return Image.fromarray(np.vstack([np.hstack(row) for row in pixels]))


def curves(rows: list[Row]) -> Figure:
    """A panel per player with its terms, unweighted, and one for the validation error."""
    panels: dict[str, dict[str, str]] = {}
    for name in dict.fromkeys(name for row in rows for name in row if name != "step"):
        panel, _, term = name.replace("validation_", "validation/").rpartition("/")
        panels.setdefault(panel, {})[term] = name
    figure = Figure(figsize=(4.6 * max(1, len(panels)), 4.2), dpi=110, layout="constrained")
    for i, (panel, terms) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), i, title=_PANELS.get(panel, panel), xlabel="step")
        for term, name in terms.items():
            steps, values = zip(*((r["step"], r[name]) for r in rows if name in r), strict=True)
            axes.plot(
                steps,
                values,
                label=term,
                color="black" if term == "loss" else None,
                marker="." if len(steps) < 20 else None,
                linewidth=1,
            )
        axes.grid(alpha=0.3)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=3, frameon=False)
    return figure


def boundary(model: Model, train: Split) -> Figure:
    """For points in a plane: the predicted regions, the data and the generator's samples."""
    low, high = train.x[:].min(axis=0), train.x[:].max(axis=0)
    margin = 0.15 * (high - low) + 1e-3
    x, y = np.meshgrid(*np.linspace(low - margin, high + margin, 300, dtype=np.float32).T)
    regions = model.probabilities(np.stack([x.ravel(), y.ravel()], axis=1)).argmax(axis=-1)
    regions, count = regions.reshape(x.shape), len(model.description.classes)
    colours = class_colours(count)
    figure = Figure(figsize=(7, 5), dpi=110, layout="constrained")
    axes = figure.add_subplot(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    levels = np.arange(count + 1) - 0.5
    axes.contourf(x, y, regions, levels, cmap=ListedColormap(colours), alpha=0.13)
    axes.contour(x, y, regions, levels, colors="black", linewidths=1)

    def scatter(points: np.ndarray, **style: Any) -> None:
        axes.scatter(points[..., 0], points[..., 1], **style)

    scatter(train.x[:5000], s=7, color="0.65", linewidths=0, label="training data")
    if kind := generator_kind(model.method):
        samples = model.samples(500)
        colour = colours.repeat(500, axis=0) if kind == "conditional" else "black"
        scatter(samples, s=7, c=colour, linewidths=0, label="generated")
    shown = train.take(np.flatnonzero(train.y != UNLABELLED)[:200])
    scatter(shown.x[:], s=70, c=colours[shown.y], marker="X", edgecolors="k", label="labelled")
    figure.legend(loc="outside lower center", ncols=3, frameon=False, markerscale=1.5)
    return figure
