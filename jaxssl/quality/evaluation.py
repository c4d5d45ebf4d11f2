"""What `jaxssl eval` measures."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxssl.data.dataset import Data, Description, fingerprint
from jaxssl.data.inputs import as_examples, class_indices, read_inputs
from jaxssl.data.listing import Listing, with_labels
from jaxssl.data.reading import Reading, read_source, skipped_note
from jaxssl.data.sources import open_source
from jaxssl.data.splits import Source, Split
from jaxssl.data.tables import read_labels_file
from jaxssl.errors import UserError, about
from jaxssl.quality.judge import judge_of
from jaxssl.quality.samples import Jury
from jaxssl.train.checkpoints import Checkpoints
from jaxssl.train.folder import ANSWERS
from jaxssl.train.model import Model, load_model

_last_jury: list[Any] = [None, None]  # A source and its jury.


def own_source(run: Path, data: Data, stored: Description, moved_to: str | None = None) -> Source:
    """The data that a run was trained on, from where it was or else from `moved_to`."""
    try:
        opened = open_source(stored.location, data.encoding)
        if isinstance(opened, Listing):
            opened = with_labels(opened, read_labels_file(run / ANSWERS))
        reading = replace(
            data, source=stored.location, backbone=stored.backbone, attributes=stored.attributes
        )
        if fingerprint(source := read_source(reading, opened)) == stored.fingerprint:
            return source
        raise UserError(f"{stored.location} has changed since the run.\nGive `eval` its DATA.")
    except UserError:
        if moved_to is None:
            raise
    return own_source(run, data, replace(stored, location=moved_to))


def source_scores(model: Model, reading: Reading) -> tuple[dict[str, Any], list[str]]:
    """Errors on the labelled examples of any source, or of its test split; and notes."""
    items, labels, notes = read_inputs(reading, model.description.shape, scored=True)
    with about(reading.source):
        y = class_indices(labels, model.description.classes)
        if not len(rows := np.flatnonzero(y >= 0)):
            raise UserError("there are no labels to score against.\nUse `jaxssl predict`.")
        items = [items[i] for i in rows] if isinstance(items, list) else items[rows]
        with as_examples(items, model.description) as (x, problems):
            scores = split_scores(model, Split(x, np.delete(y[rows], list(problems))))
    skipped = {str(items[i]): reason for i, reason in problems.items()}
    return scores, [*notes, *([skipped_note(skipped)] if skipped else [])]


def split_scores(model: Model, split: Split | None) -> dict[str, Any]:
    """Errors on a split's labelled rows, under the names of summary.json."""
    split = split and split.take(split.y >= 0)
    if not split or not len(split.y):
        return {"n_test": 0, "test_error": None}
    return {"n_test": len(split.y)} | model.scores(split)


def sample_scores(run: Path, source: Source, own_types: Iterable[type] = ()) -> dict[str, Any]:
    """The verdict on the newest checkpoint, and under "history" on each one that is kept."""
    jury, steps = jury_of(source), Checkpoints(run).steps()
    verdicts = [jury.verdict(load_model(run, own_types, step)) for step in steps]
    history = [{"step": step} | verdict for step, verdict in zip(steps, verdicts, strict=True)]
    return verdicts[-1] | {"history": history}


def jury_of(source: Source) -> Jury:
    """The last one is kept, for the next run on the same data."""
    if _last_jury[0] is not source:
        _last_jury[:] = source, Jury(judge_of(source), source.train)
    return _last_jury[1]
