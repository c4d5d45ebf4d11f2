"""The one way from a user's examples to labels, for the commands and the estimator."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxssl.data.inputs import as_examples
from jaxssl.data.splits import Label, Rows
from jaxssl.data.tables import to_csv
from jaxssl.serving.calibration import Calibration, load_calibration, tempered
from jaxssl.train.folder import find_run
from jaxssl.train.model import Model, load_model

UNUSUAL = "far from every class"


class Predictions(NamedTuple):
    """A row for each readable example."""

    probabilities: np.ndarray
    unusual: np.ndarray
    problems: dict[int, str]  # Of the unreadable ones, by their place among all.

    def table(self, heading: str, names: Sequence[Any], classes: Sequence[Label]) -> bytes:
        """CSV, with a row for every name. An unreadable example has its reason and no label."""
        p = self.probabilities
        found = zip(p.argmax(axis=1), p.max(axis=1).tolist(), self.unusual, strict=True)

        def cells(place: int) -> tuple[Any, ...]:
            if place in self.problems:
                return "", "", f"unreadable: {self.problems[place]}"
            best, confidence, unusual = next(found)
            return classes[best], f"{confidence:.4f}", UNUSUAL if unusual else ""

        rows = ((name, *cells(place)) for place, name in enumerate(names))
        return to_csv((heading, "label", "confidence", "note"), rows)


class Predictor(NamedTuple):
    """A model and, if `fit` made it, its calibration."""

    model: Model
    calibration: Calibration | None = None

    def __call__(self, items: list[str] | np.ndarray) -> Predictions:
        """For paths of images, or an array with channels last."""
        with as_examples(items, self.model.description) as (x, problems):
            return self.on_rows(x)._replace(problems=problems)

    def on_rows(self, x: Rows) -> Predictions:
        """For examples that already have the model's form."""
        if not len(x):
            return Predictions(np.empty((0, len(self.model.description.classes))), np.empty(0), {})
        if self.calibration is None:
            return Predictions(self.model.probabilities(x), np.zeros(len(x), bool), {})
        p, features = map(np.asarray, self.model.embed(x))
        unusual = self.calibration.distance(features) > self.calibration.reach
        return Predictions(tempered(p, self.calibration.temperature), unusual, {})


def load_predictor(folder: str | Path, own_types: Iterable[type] = ()) -> Predictor:
    """From the folder of `train` or `fit`."""
    run = find_run(Path(folder))
    return Predictor(load_model(run, own_types), load_calibration(run))
