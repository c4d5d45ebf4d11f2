"""The training loop. It never asks which method it has."""

import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Dataset, load_dataset
from jaxssl.data.feeds import Feed
from jaxssl.data.splits import Source
from jaxssl.errors import Stopped, UserError
from jaxssl.methods.players import count_parameters
from jaxssl.train.checkpoints import Checkpoints, Clock
from jaxssl.train.display import Display, description_of
from jaxssl.train.folder import SUMMARY, claim, read_json, write_json
from jaxssl.train.logs import Log, Row
from jaxssl.train.model import Model
from jaxssl.train.program import Program
from jaxssl.train.signals import stop_requests
from jaxssl.train.stepping import Stepper

_ROWS, _SAVES, _SAVE_SECONDS = 200, 5, 600


class Result(NamedTuple):
    """A finished run."""

    model: Model
    dataset: Dataset
    summary: dict[str, Any]


def prepare(experiment: Experiment, source: Source | None = None) -> tuple[Dataset, Feed, Program]:
    """Load the data and check it against the method. Nothing compiles yet."""
    method, dataset = experiment.method, load_dataset(experiment.data, experiment.seed, source)
    setup = experiment.setup(dataset.description)
    examples = replace(dataset.train, x=dataset.description.scaled(dataset.train.x))
    feed = Feed(examples, method.streams(setup.batch), experiment.seed, experiment.data.feed)
    reference = feed.reference(method.reference_size(), dataset.embeddings)
    return dataset, feed, Program(experiment, setup, reference)


def train(
    experiment: Experiment,
    workdir: str | Path,
    source: Source | None = None,
    *,
    quiet: bool = False,
) -> Result:
    """Train in `workdir`, going on from its newest checkpoint. `source` saves reading the data."""
    run = _Run(experiment, Path(workdir), source, Display(experiment, quiet=quiet))
    if source is None:  # Whoever read it has described it.
        run.display.say(description_of(experiment.data.source, run.dataset))
    with claim(run.workdir, experiment, run.dataset.description) as notes:
        for note in notes:
            run.display.say(note)
        return run.complete()


class _Run:
    """One start of a run."""

    def __init__(
        self, experiment: Experiment, workdir: Path, source: Source | None, display: Display
    ) -> None:
        self.began = time.perf_counter()
        self.experiment, self.workdir = experiment, workdir
        self.dataset, self.feed, self.program = prepare(experiment, source)
        self.checkpoints, self.display = Checkpoints(workdir), display
        self.earlier = Clock()  # The time that earlier starts took.

    def complete(self) -> Result:
        steps, path = self.experiment.steps, self.workdir / SUMMARY
        start = max(self.checkpoints.steps(), default=0)
        if start:
            state, self.earlier = self.checkpoints.restore(start, self.program.abstract_state)
            if start == steps and path.exists() and (summary := read_json(path))["steps"] == steps:
                self.display.say(f"{self.workdir} has already finished its {steps} steps.")
                return Result(self.model(state), self.dataset, summary)
            self.display.say(f"Resuming {self.workdir} from step {start}.")
        else:
            self.display.say(f"Starting {self.workdir} from step 0 on {jax.default_backend()}.")
            state = self.program.init()
        stepper = Stepper(self.program, self.feed, state, start)
        with closing(Log(self.workdir, start)) as log, self.display.bar:
            self.loop(stepper, log)
        summary = self.summarise(stepper, start)
        write_json(path, summary)
        return Result(self.model(stepper.state), self.dataset, summary)

    def loop(self, stepper: Stepper, log: Log) -> None:
        steps = self.experiment.steps
        save_every = self.experiment.save_every or max(1, steps // _SAVES)
        save_by = time.monotonic() + _SAVE_SECONDS
        with stop_requests() as signals:
            while stepper.step < steps:
                due = min(steps, (stepper.step // save_every + 1) * save_every)
                rows = self.advance(stepper, due)
                saving = stepper.step == due or bool(signals) or time.monotonic() > save_by
                if saving:
                    stepper.state, broken = self.program.finish(stepper.state)
                    if broken:
                        raise self.diverged(stepper.step, broken[:1])
                if stepper.step == due:
                    rows[-1] |= self.scores(stepper, "validation")
                    self.display.validation(rows[-1])
                log.write(rows)  # Before the save, so that a kill leaves no gap.
                if saving:
                    clock = self.clock(stepper)
                    self.checkpoints.save(stepper.step, stepper.state, clock, length=steps)
                    save_by = time.monotonic() + _SAVE_SECONDS
                if saving and signals:
                    raise Stopped(
                        f"stopped, and saved step {stepper.step} of {steps} in {self.workdir}.\n"
                        "Run the same command to resume.",
                        signals[0],
                    )

    def advance(self, stepper: Stepper, due: int) -> list[Row]:
        """One dispatch, up to the save that is `due`. Returns its rows for the log."""
        log_every = self.experiment.log_every or max(1, self.experiment.steps // _ROWS)
        first = stepper.step + 1
        metrics = stepper.dispatch(due)
        self.require_finite(metrics, first)
        self.display.update(stepper.step, stepper.latest_rate, stepper.seconds)
        return [
            {"step": step} | {name: float(values[step - first]) for name, values in metrics.items()}
            for step in range(first, stepper.step + 1)
            if step % log_every == 0 or step == due
        ]

    def require_finite(self, metrics: dict[str, np.ndarray], first: int) -> None:
        broken = {name: ~np.isfinite(values) for name, values in metrics.items()}
        if places := [int(mask.argmax()) for mask in broken.values() if mask.any()]:
            place = min(places)
            raise self.diverged(first + place, [name for name in broken if broken[name][place]])

    def diverged(self, step: int, names: list[str]) -> UserError:
        saved = self.checkpoints.steps()
        kept = f"The last finite checkpoint is step {saved[-1]}." if saved else "Nothing was saved."
        return UserError(
            f"NaN or infinity at step {step} in {', '.join(names)}. {kept}\n"
            "Lower the learning rate or that term's weight, in another --workdir."
        )

    def model(self, state: Any) -> Model:
        return Model(self.experiment.method, state, self.dataset.description)

    def scores(self, stepper: Stepper, name: str) -> Row:
        split = getattr(self.dataset, name)
        return self.model(stepper.state).scores(split, on=name) if split else {}

    def clock(self, stepper: Stepper) -> Clock:
        return Clock(
            training=self.earlier.training + stepper.seconds,
            compiling=self.earlier.compiling + self.program.compile_seconds,
            wall=self.earlier.wall + time.perf_counter() - self.began,
        )

    def summarise(self, stepper: Stepper, resumed_from: int) -> dict[str, Any]:
        """The test set is scored here alone: once, on the final model."""
        scores = self.scores(stepper, "test") | self.scores(stepper, "validation")
        clock, test = self.clock(stepper), self.dataset.test
        return {
            "method": self.experiment.method.name(),
            "steps": stepper.step,
            "seed": self.experiment.seed,
            "n_labelled": self.dataset.num_labelled,
            "n_test": len(test.y) if test else 0,
            "test_error": None,
            **scores,
            "steps_per_second": stepper.step / clock.training,
            "compile_seconds": clock.compiling,
            "wall_seconds": clock.wall,
            "n_parameters": count_parameters(stepper.state),
            "n_devices": 1,
            "device": jax.devices()[0].device_kind,
            "feed": self.feed.kind,
            "jax_version": jax.__version__,
            "resumed_from": resumed_from,
        }
