"""The figures of `jaxssl eval`: real against generated features, and quality over training."""

import numpy as np
from matplotlib.figure import Figure

from jaxssl.data.splits import Split
from jaxssl.methods.base import generator_kind
from jaxssl.quality.samples import as_data
from jaxssl.report.drawing import class_colours, class_legend, projections
from jaxssl.train.logs import Row
from jaxssl.train.model import Model

_REAL, _GENERATED, _MOST_CLASSES = 1000, 400, 10
_TITLES = {
    "sample_accuracy": "Sample accuracy, %",
    "frechet_distance": "Fréchet distance",
    "variety": "Variety within a class",
}


def feature_maps(model: Model, train: Split) -> Figure:
    """PCA and t-SNE of the classifier's features: training data grey, samples in colour."""
    rows = np.random.default_rng(0).permutation(len(train.y))[:_REAL]
    classes = model.description.classes[:_MOST_CLASSES]
    if generator_kind(model.method) != "conditional":
        classes = ("generated",)
    labels = np.arange(_GENERATED) % len(classes)
    samples = as_data(model.generate(model.noise(_GENERATED), labels))
    maps = projections(np.asarray(model.embed(np.concatenate([train.x[rows], samples])).features))
    figure = Figure(figsize=(10, 4.8), dpi=110, layout="constrained")
    for axes, (title, points) in zip(figure.subplots(1, 2), maps.items(), strict=True):
        real, made = np.split(points, [len(rows)])
        dots = [axes.scatter(*real.T, s=6, color="0.7", linewidths=0)]
        for k, colour in enumerate(class_colours(len(classes))):
            dots.append(axes.scatter(*made[labels == k].T, s=9, color=colour, linewidths=0))
        axes.set(title=title, xticks=[], yticks=[])
    class_legend(figure, dots, ["training data", *classes])
    return figure


def quality_curves(history: list[Row]) -> Figure:
    """A panel for each measure, at every checkpoint that the run kept."""
    names = [name for name in _TITLES if name in history[0]]
    figure = Figure(figsize=(3.8 * len(names), 3.2), dpi=110, layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names)), names, strict=True):
        axes.plot([row["step"] for row in history], [row[name] for row in history], marker="o")
        axes.set(title=_TITLES[name], xlabel="step")
        axes.grid(alpha=0.3)
    return figure
