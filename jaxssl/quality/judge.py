"""The judge: a classifier trained on all of a data set's labels, apart from any run."""

import hashlib
import json
import sys
from typing import Any

import numpy as np
from filelock import FileLock

from jaxssl.config.experiment import Experiment
from jaxssl.config.stored import to_json
from jaxssl.data.augment import Augment
from jaxssl.data.dataset import Data, fingerprint
from jaxssl.data.rows import cache_folder
from jaxssl.data.splits import Source
from jaxssl.errors import UserError
from jaxssl.methods import Adam, Supervised
from jaxssl.nets import ConvClassifier, MlpClassifier
from jaxssl.train.folder import SUMMARY
from jaxssl.train.loop import train
from jaxssl.train.run import Result
from jaxssl.types import BatchSizes

FEWEST_LABELS = 50  # Of each class.
_BATCH, _PASSES, _STEPS = 128, 6, (300, 1200)


def judge_of(source: Source) -> Result:
    """The judge of a data set, trained the first time and then found in the cache."""
    counts = np.bincount(source.train.y[source.train.y >= 0], minlength=len(source.classes))
    if counts.min() < FEWEST_LABELS:
        raise UserError(
            f"a judge needs {FEWEST_LABELS} labelled examples of each class, but "
            f"{source.classes[counts.argmin()]!r} has {counts.min()}."
        )
    shape = source.train.x.shape[1:]
    experiment = _recipe(shape, int(counts.sum()))
    identity = json.dumps([fingerprint(source), shape, source.backbone_digest, to_json(experiment)])
    folder = cache_folder("judges", hashlib.sha256(identity.encode()).hexdigest()[:16])
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / SUMMARY).exists():
            print(f"Training a judge for {experiment.steps} steps, once.", file=sys.stderr)
        return train(experiment, folder, source, quiet=True)


def _recipe(shape: tuple[int, ...], labels: int) -> Experiment:
    """It depends on the data alone, so that all runs on that data meet the same judge."""
    network: Any = MlpClassifier(hidden=(256, 256))
    augment = Augment()
    if len(shape) == 3 and min(shape[:2]) >= 16:
        network = ConvClassifier(plan="quick", width=0.5 if shape[2] == 1 else 1.0, dropout=0.0)
        augment = Augment(shift=2.0)
    steps = int(np.clip(_PASSES * labels // _BATCH, *_STEPS))
    return Experiment(
        method=Supervised(classifier=network, classifier_optimiser=Adam(rate=3e-3, decay_from=0.3)),
        data=Data(source="judge", augment=augment, standardise=len(shape) == 1),
        batch=BatchSizes(labelled=_BATCH),
        steps=steps,
        save_every=steps,
    )
