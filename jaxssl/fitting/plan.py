"""Deciding what to train: the length that the time allows, and the better of two candidates."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxssl.config.experiment import Experiment
from jaxssl.data.splits import Source
from jaxssl.data.tasks import in_words
from jaxssl.fitting import checking
from jaxssl.fitting.options import Options
from jaxssl.fitting.recipes import Candidates
from jaxssl.serving import calibration
from jaxssl.serving.calibration import fit_temperature, tempered
from jaxssl.train.run import prepare
from jaxssl.train.stepping import Stepper
from jaxssl.types import UNLABELLED

SEMI, ALONE, UNSEEN = "semi_supervised", "labels_only", "zero_shot"
_FEWEST_STEPS, _TIMED_SECONDS, _LINE_SECONDS = 20, 2.0, 10
_TRAINING_SHARE = 0.8  # Of the time that is left. The rest is for saves and predictions.
Say = Callable[[str], None]


class Plan(NamedTuple):
    """It is stored, so that a stopped fit goes on with the same run."""

    chosen: str  # SEMI, ALONE or UNSEEN.
    reason: str
    steps: int
    temperature: float
    estimates: dict[str, Any]  # By candidate. Empty if too few labels could be held out.
    held_out: list[tuple[int, int, int, float]]  # Row, given class, guess and its confidence.
    unseen_offset: float = 0.0

    def verdict(self) -> str:
        """The choice and the estimate, for a person."""
        if self.chosen == UNSEEN:
            return f"Model: zero-shot, because {self.reason}.\n{self._zero_shot_estimate()}"
        titles = {SEMI: "semi-supervised", ALONE: "labels only"}
        lines = [f"Model: {titles[self.chosen]}, because {self.reason}."]
        if len(self.held_out) < calibration.FEWEST_LABELS:
            lines.append(
                f"Confidence is not calibrated: that needs {calibration.FEWEST_LABELS} labels."
            )
        if not self.estimates:
            needed = checking.FEWEST_LABELS
            few = f"{len(self.held_out)} could be held out, and {needed} are needed"
            return "\n".join([*lines, f"There are too few labels to estimate accuracy: {few}."])
        lines.append(
            f"Accuracy on {len(self.held_out)} labels that were held out of training in turn:"
        )
        for name, found in self.estimates.items():
            low, high = found["interval"]
            lines.append(
                f"  {titles[name]}: {found['accuracy']:.1f} % (95 % interval {low:.0f} to "
                f"{high:.0f}), balanced {found['balanced_accuracy']:.1f} %"
            )
        return "\n".join(lines)

    def _zero_shot_estimate(self) -> str:
        if not (found := self.estimates.get(UNSEEN)):
            return (
                "There are too few classes or examples to estimate accuracy, or to weigh the "
                "unseen classes against the seen ones. Predictions will favour the seen ones."
            )
        return (
            f"With {found['classes']} seen classes left out in their place, {found['at_once']} at "
            f"a time: {in_words(found)}."
        )


def make_plan(
    source: Source, candidates: Candidates, options: Options, began: float, say: Say
) -> Plan:
    """Cross-validate the candidates that are in question. `began` is on `time.monotonic`."""
    y, (forced, reason) = source.train.y, _forced(source, options)
    runs = {SEMI: candidates.semi_supervised, ALONE: candidates.labels_only}
    runs = {ALONE: runs[ALONE]} if forced == ALONE else runs
    folds = checking.make_folds(y, candidates.folds, options.seed)
    if options.minutes:
        share = len(folds) * candidates.fold_length
        runs = within(runs, source, share, began + 60 * options.minutes)
    rows = np.concatenate([np.empty(0, int), *folds])
    p = {name: np.empty((0, len(source.classes))) for name in runs}
    said = began
    for i, fold in enumerate(folds, 1):
        if i == 1 or time.monotonic() > said + _LINE_SECONDS:
            say(f"Checking on held-out labels, part {i} of {len(folds)}.")
            said = time.monotonic()
        for name, run in runs.items():
            short = replace(run, steps=max(1, round(run.steps * candidates.fold_length)))
            p[name] = np.vstack([p[name], checking.held_out(short, source, fold)])
    right = {name: p[name].argmax(axis=1) == y[rows] for name in runs}
    if not forced and not folds:
        forced, reason = ALONE, "one label a class cannot show whether unlabelled examples help"
    if not (chosen := forced):
        helps, reason = checking.unlabelled_helps(right[SEMI], right[ALONE], y[rows])
        chosen = SEMI if helps else ALONE
    enough, best = len(rows) >= checking.FEWEST_LABELS, p[chosen]
    temperature = fit_temperature(best, y[rows])
    columns = rows, y[rows], best.argmax(axis=1), tempered(best, temperature).max(axis=1)
    return Plan(
        chosen=chosen,
        reason=reason,
        steps=runs[chosen].steps,
        temperature=temperature,
        estimates={name: checking.estimate(right[name], y[rows]) for name in runs if enough},
        held_out=list(zip(*(column.tolist() for column in columns), strict=True)),
    )


def _forced(source: Source, options: Options) -> tuple[str | None, str]:
    """The candidate that needs no contest, if there is one, and why."""
    if options.recipe == "gan":
        return SEMI, "only that has a generator"
    if options.use_unlabelled != "auto":
        return SEMI if options.use_unlabelled == "always" else ALONE, "that was asked for"
    if (source.train.y != UNLABELLED).all():
        return ALONE, "every example is labelled"
    return None, ""


def within(
    runs: dict[str, Experiment], source: Source, fold_share: float, deadline: float
) -> dict[str, Experiment]:
    """Stretch or shorten all runs alike, so that the folds and the final one end in time."""
    seconds = [run.steps / _rate(run, source) for run in runs.values()]
    left = _TRAINING_SHARE * (deadline - time.monotonic())
    scale = left / (fold_share * sum(seconds) + max(seconds))
    if len(source.train.x.shape) == 2:  # Rows of features gain nothing from a longer run.
        scale = min(scale, 1)
    return {
        name: replace(run, steps=max(_FEWEST_STEPS, int(run.steps * scale)))
        for name, run in runs.items()
    }


def _rate(experiment: Experiment, source: Source) -> float:
    """Steps a second in the last phase. What this compiles serves the runs that follow."""
    phases, endless = experiment.method.phases(), 2**30
    _, feed, program = prepare(
        replace(experiment, method=phases[max(phases)], steps=endless), source
    )
    stepper = Stepper(program, feed, program.init(), 0)
    stepper.dispatch(1)
    warm = stepper.seconds
    while stepper.seconds < warm + _TIMED_SECONDS:
        stepper.dispatch(endless)
    program.finish(stepper.state)
    return (stepper.step - 1) / (stepper.seconds - warm)
