"""report.html: one page, with its images inside and no script."""

import base64
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from jaxssl.data.dataset import Data, load_dataset
from jaxssl.data.images import Picture, decode
from jaxssl.data.reading import read_source
from jaxssl.data.splits import Source, Split
from jaxssl.errors import UserError
from jaxssl.methods.base import generator_kind
from jaxssl.quality.evaluation import own_source
from jaxssl.report.confusion import confusion
from jaxssl.report.drawing import png
from jaxssl.report.figures import curves, sample_grid
from jaxssl.serving.calibration import least_certain
from jaxssl.serving.predictor import Predictor, load_predictor
from jaxssl.train import folder as runs
from jaxssl.train.logs import read_metrics
from jaxssl.train.model import stored_experiment
from jaxssl.types import UNLABELLED

_SHOWN, _THUMBNAIL = 24, 96
_SEARCHED = 20_000  # Labelled examples for the galleries, and as many unlabelled ones.
_FIGURES = {
    runs.ACCURACY: "Accuracy over training",
    runs.BOUNDARY: "Decision boundary",
    runs.QUALITY: "Sample quality over training",
    runs.FEATURES: "Real and generated features",
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxssl.report", "."), autoescape=True, trim_blocks=True
)


def page(folder: Path, own_types: Iterable[type] = ()) -> str:
    """The page of a run, or of the last round of `fit`."""
    run, predictor = runs.find_run(folder), load_predictor(folder, own_types)
    experiment, description = stored_experiment(run, own_types)
    summary, plan = _stored(run / runs.SUMMARY), _stored(run / runs.PLAN)
    figures = {"Training curves": png(curves(read_metrics(run)))}
    figures |= {
        t: (run / name).read_bytes() for name, t in _FIGURES.items() if (run / name).exists()
    }
    if len(description.shape) == 3 and generator_kind(predictor.model.method):
        figures["Samples"] = png(sample_grid(predictor.model.samples(16)))
    values: dict[str, Any] = {}
    if plan.get("held_out"):
        _, given, guessed, _ = np.array(plan["held_out"]).T.astype(int)
        values["confusion"] = confusion(given, guessed, description.classes, "held-out labels")
    try:
        source = own_source(run, experiment.data, description)
    except UserError as error:
        values["missing"] = str(error)
    else:
        data = replace(experiment.data, source=description.location)
        dataset = load_dataset(data, experiment.seed, source)
        if split := dataset.test or dataset.validation:
            guessed = predictor.on_rows(split.x).probabilities.argmax(axis=1)
            on = "test examples" if dataset.test else "validation examples"
            values["confusion"] = confusion(split.y, guessed, description.classes, on)
        values["galleries"] = _galleries(predictor, dataset.train, _pictures(data, source), plan)
    return render(
        "page.html",
        name=folder.resolve().name,
        summary=summary,
        plan=plan,
        unseen=[description.classes[k] for k in description.unseen],
        figures={title: inline(content) for title, content in figures.items()},
        **values,
    )


def render(template: str, **values: Any) -> str:
    """Fill in a template of this package. Every value is escaped."""
    return _TEMPLATES.get_template(template).render(**values)


def _stored(path: Path) -> dict[str, Any]:
    return runs.read_json(path) if path.exists() else {}


def _pictures(data: Data, source: Source) -> Any:
    """The images behind a backbone's features of arrays; else None, for the rows themselves."""
    if data.backbone and source.train.paths is None and not data.validation:
        return read_source(replace(data, backbone=None, size=(_THUMBNAIL,) * 2)).train.x
    return None


def _galleries(
    predictor: Predictor, train: Split, images: Any, plan: dict[str, Any]
) -> dict[str, list[dict[str, Any]]]:
    """Examples to look at, by heading."""
    order = np.random.default_rng(0).permutation(len(train.y))
    hidden = train.y[order] == UNLABELLED
    searched = np.union1d(order[hidden][:_SEARCHED], order[~hidden][:_SEARCHED])
    p, unusual, _ = predictor.on_rows(train.take(searched).x)
    classes = predictor.model.description.classes
    images = train.x if images is None else images

    def card(row: int, guess: int, confidence: float) -> dict[str, Any]:
        picture = images[row] if train.paths is None else train.paths[row]
        return {
            "image": _thumbnail(picture),
            "name": f"row {row}" if train.paths is None else picture,
            "short": f"row {row}" if train.paths is None else Path(picture).name,
            "given": None if train.y[row] == UNLABELLED else classes[train.y[row]],
            "guess": classes[guess],
            "confidence": confidence,
        }

    def cards(places: np.ndarray) -> list[dict[str, Any]]:
        return [card(searched[i], p[i].argmax(), p[i].max()) for i in places[:_SHOWN]]

    by_confidence = least_certain(p)
    given = train.y[searched[by_confidence]]
    doubted = cards(by_confidence[(given >= 0) & (given != p.argmax(axis=1)[by_confidence])][::-1])
    if plan:  # A model learns its own labels by heart, so ask those that did not see them.
        wrong = sorted((r for r in plan["held_out"] if r[1] != r[2]), key=lambda r: -r[3])
        doubted = [card(row, guess, confidence) for row, _, guess, confidence in wrong[:_SHOWN]]
    found = {
        "Least certain": cards(by_confidence[given == UNLABELLED]),
        "Given labels that look wrong": doubted,
    }
    if predictor.model.description.unseen:
        new = np.isin(p.argmax(axis=1), predictor.model.description.unseen)[by_confidence]
        surest = cards(by_confidence[new & (given == UNLABELLED)][::-1])
        return {"Taken for an unseen class": surest, "Least certain": found["Least certain"]}
    return found | ({"Far from every class": cards(np.flatnonzero(unusual))} if plan else {})


def _thumbnail(picture: Picture) -> str | None:
    if isinstance(picture, np.ndarray) and (picture.ndim != 3 or picture.shape[2] > 4):
        return None
    pixels = decode(picture, (_THUMBNAIL, _THUMBNAIL))
    return None if isinstance(pixels, str) else inline(png(Image.fromarray(pixels)))


def inline(content: bytes) -> str:
    """A PNG file as an address."""
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"
