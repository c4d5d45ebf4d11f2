"""What `fit` learns about a model: how far to trust its confidence, and what is unusual to it."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxssl.errors import UserError
from jaxssl.train.folder import write_whole

FILE = "calibration.npz"
FEWEST_LABELS = 30  # Held out, for a temperature.
_TINY = 1e-30
_FENCE = 3.0  # Tukey's "far out", in interquartile ranges above the upper quartile.
Probabilities = Float[Any, "n classes"]


def tempered(p: Probabilities, temperature: float) -> Probabilities:
    """The softmax of log p over the temperature, for NumPy or JAX. The ranking stays."""
    sharpened = (p / p.max(axis=1, keepdims=True)).clip(_TINY, 1) ** (1 / temperature)
    return sharpened / sharpened.sum(axis=1, keepdims=True)


def fit_temperature(p: Probabilities, labels: np.ndarray) -> float:
    """The likeliest temperature for held-out predictions, or 1 if they are too few."""
    if len(labels) < FEWEST_LABELS:
        return 1.0
    p, doubt = np.asarray(p, np.float64), 1 / (len(labels) + 2)
    runner_up = np.where(np.arange(p.shape[1]) == labels[:, None], -1, p).argmax(axis=1)

    def loss(temperature: float) -> float:
        # Platt's targets: n right answers do not show that the next one is certain.
        log_p, rows = np.log(tempered(p, temperature).clip(1e-300)), np.arange(len(p))
        return -((1 - doubt) * log_p[rows, labels] + doubt * log_p[rows, runner_up]).mean()

    return float(min(np.geomspace(0.1, 30, 120), key=loss))


def least_certain(p: Probabilities) -> np.ndarray:
    """Rows by how close their two best classes are. The ratio still tells where p rounds to 1."""
    second, best = np.sort(p, axis=1)[:, -2:].T
    return np.argsort(-second / best, kind="stable")


def directions(features: np.ndarray) -> np.ndarray:
    """Rows at length 1."""
    return features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), _TINY)


class Calibration(NamedTuple):
    """Distances are between the directions of the classifier's features."""

    temperature: float
    centres: Float[np.ndarray, "classes features"]
    reach: float  # An example further than this from every centre is unusual.

    def distance(self, features: np.ndarray) -> np.ndarray:
        """The tangent of the angle to the nearest centre, which grows without bound."""
        cosine = (directions(features) @ self.centres.T).max(axis=1)
        return np.tan(np.arccos(cosine.clip(1e-3, 1)))

    def save(self, run: Path) -> None:
        """Into a run folder."""
        np.savez(file := io.BytesIO(), **self._asdict())
        write_whole(run / FILE, file.getvalue())


def calibrate(temperature: float, features: np.ndarray, labels: np.ndarray) -> Calibration:
    """From the training examples, each with its given or else its predicted label."""
    unit = directions(features)
    centres = directions(np.stack([unit[labels == k].mean(axis=0) for k in np.unique(labels)]))
    calibration = Calibration(temperature, centres, np.inf)
    lower, upper = np.quantile(calibration.distance(features), [0.25, 0.75])
    return calibration._replace(reach=float(upper + _FENCE * (upper - lower)))


def load_calibration(run: Path) -> Calibration | None:
    """None for a run of `train`."""
    if not (run / FILE).exists():
        return None
    try:
        with np.load(run / FILE) as file:
            return Calibration(float(file["temperature"]), file["centres"], float(file["reach"]))
    except Exception as error:  # A damaged archive raises many kinds.
        raise UserError(f"cannot read {run / FILE}: {error}\nRestore it, or fit again.") from None
