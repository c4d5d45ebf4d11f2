"""One round of `fit`, from an opened source to its results."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxssl.config.experiment import Experiment
from jaxssl.data.benchmarks import Arrays
from jaxssl.data.dataset import Data, Dataset, fingerprint, load_dataset
from jaxssl.data.listing import Listing, with_labels
from jaxssl.data.reading import Reading, read_source
from jaxssl.data.splits import Source
from jaxssl.data.tables import to_csv
from jaxssl.fitting import recipes
from jaxssl.fitting.answers import keep_labels, typed_labels, worth_labelling
from jaxssl.fitting.options import Options
from jaxssl.fitting.plan import UNSEEN, Plan, Say, make_plan
from jaxssl.fitting.rounds import LABEL_NEXT, PREDICTIONS, open_rounds
from jaxssl.fitting.zero_shot import plan_zero_shot
from jaxssl.serving.calibration import calibrate
from jaxssl.serving.predictor import Predictor
from jaxssl.train.display import description_of
from jaxssl.train.folder import CONFIG, PLAN, SUMMARY, read_json, write_json, write_whole
from jaxssl.train.loop import train
from jaxssl.train.model import Model, stored_experiment
from jaxssl.types import UNLABELLED

_ASKED, _CALIBRATION_ROWS = 20, 20_000


class Fitted(NamedTuple):
    """A finished round."""

    run: Path
    predictor: Predictor
    dataset: Dataset
    plan: Plan
    summary: dict[str, Any]


def fit(
    opened: Arrays | Listing, reading: Reading, options: Options, workdir: Path, say: Say | None
) -> Fitted:
    """Start a round, or go on with the last if nothing has changed. Without `say` it is silent."""
    began, quiet, say = time.monotonic(), say is None, say or (lambda _: None)
    with open_rounds(workdir) as rounds:
        typed = typed_labels(workdir) if isinstance(opened, Listing) else {}
        opened = with_labels(opened, typed) if isinstance(opened, Listing) else opened
        reading, why = recipes.choose_reading(opened, reading, options)
        say(f"Recipe: {why}")
        source = read_source(reading, opened)
        say(description_of(reading.source, load_dataset(Data(source=reading.source), 0, source)))
        runs, planner = _planning(source, reading, options)
        run = rounds.start(_identity(source, reading, options))
        keep_labels(typed, workdir, run)
        if not (run / PLAN).exists():
            write_json(run / PLAN, planner(options, began, say)._asdict())
        plan = Plan(**read_json(run / PLAN))
        experiment = _experiment(run, runs[plan.chosen], plan)
        model, dataset, summary = train(experiment, run, source, quiet=quiet)
        predictor = _calibrated(model, source, plan.temperature)
        assert predictor.calibration
        predictor.calibration.save(run)
        summary |= _write_tables(run, predictor, source) | {
            "recipe": why,
            "temperature": plan.temperature,
            "chosen": plan.chosen,
            "n_held_out": len(plan.held_out),
            "estimates": plan.estimates,
        }
        write_json(run / SUMMARY, summary)
        rounds.finish(run)
    return Fitted(run, predictor, dataset, plan, summary)


def _planning(
    source: Source, reading: Reading, options: Options
) -> tuple[dict[str, Any], Callable[[Options, float, Say], Plan]]:
    """The runs that a plan may choose, by name, and what makes the plan."""
    if source.zero_shot:
        run = recipes.zero_shot(source, reading, options)
        return {UNSEEN: run}, partial(plan_zero_shot, source, run)
    candidates = recipes.candidates(source, reading, options)
    return candidates._asdict(), partial(make_plan, source, candidates)


def _experiment(run: Path, recipe: Experiment, plan: Plan) -> Experiment:
    """A round that has started keeps its settings, though a later version's recipe may differ."""
    if (run / CONFIG).exists():
        stored = stored_experiment(run)[0]
        reading = {field.name: getattr(recipe.data, field.name) for field in fields(Reading)}
        return replace(stored, data=replace(stored.data, **reading))
    method: Any = recipe.method
    if plan.unseen_offset:
        method = replace(method, unseen_offset=plan.unseen_offset)
    return replace(recipe, method=method, steps=plan.steps)


def _identity(source: Source, reading: Reading, options: Options) -> str:
    """Whatever would change a round's results."""
    paths = [list(s.paths) for s in (source.train, source.test) if s and s.paths is not None]
    parts = fingerprint(source), source.classes, source.backbone_digest, paths, source.skipped
    text = json.dumps([*parts, reading.size, asdict(options)])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _calibrated(model: Model, source: Source, temperature: float) -> Predictor:
    y = source.train.y
    _, one_of_each = np.unique(y, return_index=True)
    rows = np.union1d(one_of_each, np.random.default_rng(0).permutation(len(y))[:_CALIBRATION_ROWS])
    p, features = map(np.asarray, model.embed(source.train.take(rows).x))
    labels = np.where(y[rows] == UNLABELLED, p.argmax(axis=1), y[rows])
    calibration = calibrate(temperature, features, labels)
    if source.zero_shot:  # An unseen class is far from every example, and rightly so.
        calibration = calibration._replace(reach=np.inf)
    return Predictor(model, calibration)


def _write_tables(run: Path, predictor: Predictor, source: Source) -> dict[str, int]:
    """Label the unlabelled examples and list those to ask about. Gives their counts."""
    rows = np.flatnonzero(source.train.y == UNLABELLED)
    pool, files = source.train.take(rows), source.train.paths is not None
    heading, names = ("index", rows) if pool.paths is None else ("path", pool.paths)
    found = everything = predictor.on_rows(pool.x)
    listed = list(names)
    if source.test and source.test.paths is not None:
        test = source.test.take(source.test.y == UNLABELLED)
        more = predictor.on_rows(test.x)
        everything = found._replace(
            probabilities=np.vstack([found.probabilities, more.probabilities]),
            unusual=np.concatenate([found.unusual, more.unusual]),
        )
        listed += list(source.test.paths[source.test.y == UNLABELLED])
    everything = everything._replace(problems=dict(enumerate(source.skipped.values(), len(listed))))
    table = everything.table(heading, [*listed, *source.skipped], source.classes)
    write_whole(run / PREDICTIONS, table)

    p = found.probabilities
    asked = worth_labelling(p, lambda some: predictor.model.embed(pool.x[some]).features, _ASKED)
    blank = ("label",) if files else ()  # Only a path still names its example in the next round.
    cells = (
        (names[i], *[""] * files, source.classes[p[i].argmax()], f"{p[i].max():.4f}") for i in asked
    )
    write_whole(run / LABEL_NEXT, to_csv((heading, *blank, "guess", "confidence"), cells))
    return {"n_predicted": len(listed), "n_unusual": int(everything.unusual.sum())}
