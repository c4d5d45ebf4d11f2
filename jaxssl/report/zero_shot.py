"""The figures of a zero-shot run: accuracy over training, and real against generated features."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jaxssl.data.splits import Split
from jaxssl.quality.samples import as_data
from jaxssl.report.drawing import class_colours, class_legend, projections
from jaxssl.train.checkpoints import Checkpoints
from jaxssl.train.model import Model

_CLASSES, _OF_A_CLASS = 8, 40
_TITLES = {
    "zsl_accuracy": "unseen classes only",
    "gzsl_unseen": "generalised: unseen (U)",
    "gzsl_seen": "generalised: seen (S)",
    "gzsl_h": "generalised: H",
}


def accuracy_curves(run: Path, model: Model, split: Split, on: str) -> Figure:
    """The scores of each checkpoint that the run kept. `on` names the split."""
    checkpoints = Checkpoints(run)
    steps = checkpoints.steps()
    states = (checkpoints.restore(step, model.state)[0] for step in steps)
    rows = [Model(model.method, state, model.description).scores(split) for state in states]
    figure = Figure(figsize=(7, 4), dpi=110, layout="constrained")
    title = f"Mean accuracy of the {on} classes, %"
    axes = figure.add_subplot(title=title, xlabel="step", ylim=(0, 102))
    for name in filter(rows[0].__contains__, _TITLES):
        axes.plot(steps, [row[name] for row in rows], marker="o", label=_TITLES[name])
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def generated_features(model: Model, split: Split) -> Figure:
    """PCA and t-SNE of a few classes of `split`: its unseen ones, if it has any."""
    present = np.unique(split.y[split.y >= 0])
    unseen = np.intersect1d(present, model.description.unseen)
    classes = (unseen if len(unseen) else present)[:_CLASSES]
    real = split.take(np.concatenate([np.flatnonzero(split.y == k)[:_OF_A_CLASS] for k in classes]))
    labels = classes.repeat(_OF_A_CLASS)
    made = as_data(model.generate(model.noise(len(labels)), labels))
    maps = projections(np.asarray(model.embed(np.concatenate([real.x[:], made])).features))
    figure = Figure(figsize=(10.5, 4.8), dpi=110, layout="constrained")
    figure.suptitle(f"Features of {'unseen' if len(unseen) else 'seen'} classes")
    colours = class_colours(len(classes))
    for axes, (title, points) in zip(figure.subplots(1, 2), maps.items(), strict=True):
        parts = np.split(points, [len(real.y)])
        for part, y, marker in zip(parts, (real.y, labels), "o+", strict=True):
            axes.scatter(*part.T, s=16, c=colours[classes.searchsorted(y)], marker=marker, lw=0.8)
        axes.set(title=title, xticks=[], yticks=[])
    keys = [("0.3", "o"), ("0.3", "+"), *((colour, "s") for colour in colours)]
    handles = [Line2D([], [], color=c, marker=marker, ms=4, linestyle="") for c, marker in keys]
    names = ["real", "generated", *(model.description.classes[k] for k in classes)]
    class_legend(figure, handles, names)
    return figure
