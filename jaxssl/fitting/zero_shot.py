"""The plan of a zero-shot fit: seen classes stand in for unseen ones, to calibrate and estimate."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import FEWEST_SEEN, validation_classes
from jaxssl.data.splits import Source
from jaxssl.data.tasks import ZERO_SHOT, best_offset, score
from jaxssl.fitting.checking import trained
from jaxssl.fitting.options import Options
from jaxssl.fitting.plan import UNSEEN, Plan, Say, within
from jaxssl.serving.calibration import fit_temperature

_HELD_OUT = 0.2  # Of the examples of the classes that stay.
_ENOUGH_CLASSES = 6  # Once this many have been left out, no more trials run.


def plan_zero_shot(
    source: Source, experiment: Experiment, options: Options, began: float, say: Say
) -> Plan:
    """Train without some seen classes, until enough have been left out. See `make_plan`."""
    assert source.zero_shot
    zero_shot = replace(source.zero_shot, validation_fault=None)  # Then the seed draws them.
    trials = []
    if len(source.classes) - len(zero_shot.unseen) >= FEWEST_SEEN:
        trials = validation_classes(zero_shot, options.seed)
        trials = trials[: math.ceil(_ENOUGH_CLASSES / len(trials[0]))]
    if options.minutes:
        deadline = began + 60 * options.minutes
        experiment = within({UNSEEN: experiment}, source, len(trials), deadline)[UNSEEN]
    validating = replace(experiment, data=replace(experiment.data, validation=_HELD_OUT))
    found = []
    for i, left_out in enumerate(trials, 1):
        say(f"Checking with some classes left out, part {i} of {len(trials)}.")
        part = replace(source, zero_shot=replace(zero_shot, validation=left_out))
        model, dataset = trained(validating, part)
        split, unseen = dataset.validation, model.description.unseen
        if split and not np.isin(split.y, unseen).all():  # Tiny classes hold no example out.
            found.append((model.probabilities(split.x), split.y, unseen))
    plan = Plan(UNSEEN, "some classes have no examples", experiment.steps, 1.0, {}, [])
    if not found:
        return plan
    offset = float(np.mean([best_offset(*trial)[0] for trial in found]))
    found = [(_shifted(p, unseen, offset), y, unseen) for p, y, unseen in found]
    scores = [score(*trial) for trial in found]
    estimates = {name: float(np.mean([row[name] for row in scores])) for name in ZERO_SHOT}
    every_p, every_y, classes = map(np.concatenate, zip(*found, strict=True))
    return plan._replace(
        temperature=fit_temperature(every_p, every_y),
        estimates={UNSEEN: estimates | {"classes": len(classes), "at_once": len(trials[0])}},
        unseen_offset=offset,
    )


def _shifted(p: np.ndarray, unseen: tuple[int, ...], offset: float) -> np.ndarray:
    log_p = np.log(p.astype(float).clip(1e-300))
    return softmax(log_p + offset * np.isin(np.arange(p.shape[1]), unseen), axis=1)
