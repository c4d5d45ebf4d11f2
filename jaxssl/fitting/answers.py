"""The images to ask the user about, and the labels that they type into label_next.csv."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from jaxssl.data.tables import read_labels_file, to_csv
from jaxssl.fitting.rounds import LABEL_NEXT
from jaxssl.serving.calibration import directions, least_certain
from jaxssl.train.folder import ANSWERS, write_whole

_SHORTLIST = 5  # Times as many as are asked for.


def worth_labelling(
    probabilities: np.ndarray, features: Callable[[np.ndarray], Any], count: int
) -> np.ndarray:
    """Rows whose two best classes are close, each as unlike those before it as can be."""
    shortlist = least_certain(probabilities)[: _SHORTLIST * count]
    if not len(shortlist):
        return shortlist
    points, picks = directions(features(shortlist)), []
    distance = np.full(len(shortlist), np.inf)
    for _ in range(min(count, len(shortlist))):
        picks.append(pick := int(distance.argmax()))
        distance = np.minimum(distance, np.linalg.norm(points - points[pick], axis=1))
        distance[pick] = -1
    return shortlist[picks]


def typed_labels(workdir: Path) -> dict[str, str]:
    """Those of earlier rounds, and those now in label_next.csv."""
    table = workdir / LABEL_NEXT
    for_arrays = table.exists() and table.read_bytes().startswith(b"index,")
    return read_labels_file(workdir / ANSWERS) | ({} if for_arrays else read_labels_file(table))


def keep_labels(labels: dict[str, str], *folders: Path) -> None:
    """Save typed labels, since the next label_next.csv will not hold them."""
    for folder in folders if labels else ():
        write_whole(folder / ANSWERS, to_csv(("path", "label"), labels.items()))
