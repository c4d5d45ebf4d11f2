"""`jaxssl fit` as a scikit-learn estimator."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from jaxssl.backbones import DEFAULT
from jaxssl.data.arrays import Layout, read_labels
from jaxssl.data.inputs import arranged
from jaxssl.data.reading import Reading
from jaxssl.errors import UserError, writing
from jaxssl.fitting.fit import fit
from jaxssl.fitting.options import Options, Recipe, Use
from jaxssl.methods.base import generator_kind
from jaxssl.quality.samples import as_data
from jaxssl.serving.predictor import load_predictor
from jaxssl.train.folder import SUMMARY, find_run, read_json


@contextmanager
def _as_value_errors() -> Iterator[None]:
    """scikit-learn's users expect a mistake to be a ValueError."""
    try:
        yield
    except UserError as error:
        raise ValueError(str(error)) from None


class SemiSupervisedClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of images or of rows of features. In `y`, -1 means unlabelled.

    The parameters are the flags of `jaxssl fit`, with `random_state` for its seed. Fitting sets
    `classes_`, and `summary_`, which holds the accuracy estimates.
    """

    classes_: np.ndarray

    def __init__(
        self,
        recipe: Recipe = "auto",
        *,
        use_unlabelled: Use = "auto",
        backbone: str = DEFAULT,
        minutes: float | None = None,
        steps: int | None = None,
        layout: Layout = "auto",
        random_state: int | None = 0,
        verbose: bool = False,
    ) -> None:
        self.recipe, self.use_unlabelled, self.backbone = recipe, use_unlabelled, backbone
        self.minutes, self.steps, self.layout = minutes, steps, layout
        self.random_state, self.verbose = random_state, verbose

    @_as_value_errors()
    def fit(self, X: Any, y: Any) -> Self:
        """Choose a recipe, check it on held-out labels, and train it."""
        options = Options(
            recipe=self.recipe,
            use_unlabelled=self.use_unlabelled,
            backbone=str(self.backbone),
            minutes=self.minutes,
            steps=self.steps and int(self.steps),
            seed=int(self.random_state or 0),
        )
        arrays = {"x_train": _examples(X), "y_train": _labels(y)}
        reading = Reading(source="the estimator's arrays", layout=self.layout)
        with tempfile.TemporaryDirectory() as folder:
            fit(arrays, reading, options, Path(folder), print if self.verbose else None)
            self._open(Path(folder))
        if arrays["y_train"].dtype.kind in "bf" and arrays["y_train"].ndim == 1:
            self.classes_ = self.classes_.astype(arrays["y_train"].dtype)
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.asarray(X.columns, object)
        else:
            self.__dict__.pop("feature_names_in_", None)
        return self

    @_as_value_errors()
    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        if names is not None and list(getattr(X, "columns", names)) != list(names):
            raise UserError(f"the columns differ from those of `fit`.\nPass {list(names)}.")
        x = arranged("X", _examples(X), self._predictor.model.description.shape, self.layout)
        return self._predictor(x).probabilities

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each example."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @_as_value_errors()
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share that is right, among the examples that have a label."""
        labels, best = read_labels("y", _labels(y)), self.predict_proba(X).argmax(axis=1)
        weights = np.array([label is not None for label in labels], float)
        if len(labels) != len(best) or not weights.any():
            raise UserError("scoring needs a label or -1 for each example, and at least one label.")
        classes = self._predictor.model.description.classes
        right = [str(classes[i]) == str(label) for i, label in zip(best, labels, strict=True)]
        weights *= 1 if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(right, weights=weights))

    @_as_value_errors()
    def sample(self, n_samples: int = 1, y: Any = None, seed: int = 0) -> tuple[Any, Any]:
        """Generated examples and their labels: the classes in turn, or those of `y`."""
        check_is_fitted(self)
        model = self._predictor.model
        if not generator_kind(model.method):
            raise UserError('this recipe trains no generator.\nFit with recipe="gan" to sample.')
        y = np.resize(self.classes_, n_samples) if y is None else np.atleast_1d(y)
        y = np.resize(y, max(len(y), n_samples))
        if not (known := np.isin(y, self.classes_)).all():
            raise UserError(f"there is no class {y[~known][0]}.\nChoose among {self.classes_}.")
        return as_data(model.generate(model.noise(len(y), seed), self.classes_.searchsorted(y))), y

    @_as_value_errors()
    def save(self, folder: str | Path) -> None:
        """Write a new folder, which `load` and the commands open."""
        check_is_fitted(self)
        folder = Path(folder)
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise UserError(f"{folder} is not an empty folder.\nName a new one.")
        with writing(folder):
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
                for name, content in self._files.items():
                    Path(scratch, "run", name).parent.mkdir(parents=True, exist_ok=True)
                    Path(scratch, "run", name).write_bytes(content)
                Path(scratch, "run").replace(folder)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """A fitted estimator, from the folder of `save`, `jaxssl fit` or `jaxssl train`."""
        estimator = cls()
        estimator._open(Path(folder))
        return estimator

    @_as_value_errors()
    def _open(self, folder: Path) -> None:
        run, self._predictor = find_run(folder), load_predictor(folder)
        description = self._predictor.model.description
        self.classes_ = np.array(description.classes)
        self.summary_ = read_json(run / SUMMARY) if (run / SUMMARY).exists() else {}
        self.n_features_in_ = description.shape[0]
        files = filter(Path.is_file, run.rglob("*"))
        self._files = {str(path.relative_to(run)): path.read_bytes() for path in files}


def _examples(X: Any) -> np.ndarray:
    x = np.asarray(X.toarray() if hasattr(X, "toarray") else X)
    return x.astype(np.float32) if x.dtype == object else x


def _labels(y: Any) -> np.ndarray:
    """Strings mixed with -1 come as objects."""
    y = np.asarray(y)
    return np.array([-1 if v is None or v != v else v for v in y]) if y.dtype == object else y
