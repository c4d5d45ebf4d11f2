"""What the figures share: colours, legends, projections and PNG files."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

from jaxssl.train.folder import write_whole


def png(figure: Figure | Image.Image) -> bytes:
    """A figure or an image, encoded."""
    file = io.BytesIO()
    (figure.savefig if isinstance(figure, Figure) else figure.save)(file, format="png")
    return file.getvalue()


def save_png(path: Path, figure: Figure | Image.Image) -> None:
    """Write a figure or an image whole."""
    write_whole(path, png(figure))


def class_colours(count: int) -> np.ndarray:
    """An RGBA row for each class. They repeat after ten."""
    return colormaps["tab10"](np.arange(count) % 10)


def as_text(name: object) -> str:
    """A user's name for Matplotlib, which takes dollar signs for mathematics."""
    return str(name)[:40].replace("$", r"\$")


def class_legend(figure: Figure, handles: Sequence[Any], names: Sequence[object]) -> None:
    """Beside the figure."""
    labels = list(map(as_text, names))
    figure.legend(handles, labels, loc="outside right upper", frameon=False, markerscale=2)


def projections(features: np.ndarray) -> dict[str, np.ndarray]:
    """The rows as points in a plane, by each method's name."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    reduced = PCA(min(30, *features.shape), random_state=0).fit_transform(features)
    reduced = np.pad(reduced, [(0, 0), (0, max(0, 2 - reduced.shape[1]))])
    return {
        "PCA": reduced[:, :2],
        "t-SNE": TSNE(max_iter=500, random_state=0).fit_transform(reduced),
    }
