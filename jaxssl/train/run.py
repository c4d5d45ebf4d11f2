"""One run as its folder sees it: where it starts, what it logs and saves, and its summary."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Dataset, load_dataset
from jaxssl.data.feeds import Feed
from jaxssl.data.splits import Source
from jaxssl.errors import UserError
from jaxssl.methods.base import State
from jaxssl.methods.players import count_parameters
from jaxssl.train.checkpoints import Checkpoints, Clock
from jaxssl.train.display import Display
from jaxssl.train.folder import SUMMARY, claim, read_json, write_json
from jaxssl.train.logs import Log, Row
from jaxssl.train.model import Model
from jaxssl.train.program import Program
from jaxssl.train.stepping import Metrics, Stepper

_ROWS = 200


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


class Run:
    """One start of a run. It has ended once it has an `outcome`."""

    def __init__(
        self, experiment: Experiment, workdir: Path, source: Source | None, display: Display
    ) -> None:
        self._began = time.perf_counter()
        self.experiment, self.workdir, self.display = experiment, workdir, display
        self.dataset, self.feed, self.program = prepare(experiment, source)
        self.start = 0
        self.outcome: Result | UserError | None = None
        self._checkpoints = Checkpoints(workdir)
        self._earlier = Clock()  # The time that earlier starts took.
        self._restored: State = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Claim the folder and find where to start. A finished run gets its outcome at once."""
        steps, path = self.experiment.steps, self.workdir / SUMMARY
        with claim(self.workdir, self.experiment, self.dataset.description) as notes:
            for note in notes:
                self.display.say(note)
            self.start = max(self._checkpoints.steps(), default=0)
            if self.start:
                abstract = self.program.abstract_state
                self._restored, self._earlier = self._checkpoints.restore(self.start, abstract)
            if self.start == steps and path.exists() and read_json(path)["steps"] == steps:
                self.display.say(f"{self.workdir} has already finished its {steps} steps.")
                self.outcome = Result(self._model(self._restored), self.dataset, read_json(path))
                yield
                return
            count = self.program.devices.count
            where = jax.default_backend() + f", over {count} devices" * (count > 1)
            self.display.say(
                f"Resuming {self.workdir} from step {self.start}."
                if self.start
                else f"Starting {self.workdir} from step 0 on {where}."
            )
            with closing(Log(self.workdir, self.start)) as self._log:
                if self.start == steps:  # It was killed between its last save and its summary.
                    self._conclude(self._restored, self._earlier)
                yield

    def first_state(self) -> State:
        """The state at `start`, which this run then lets go of."""
        state, self._restored = self._restored, None
        return state if self.start else self.program.init()

    def record(self, metrics: Metrics, stepper: Stepper, *, due: bool, state: State = None) -> None:
        """Log a dispatch, and save its `state` if that is given. `due` marks a scheduled save."""
        step, steps = stepper.step, self.experiment.steps
        rows = self._rows(metrics, step, due=due)
        if state is not None:
            state, broken = self.program.finish(state)
            if broken:
                raise self._diverged(step, broken[:1])
        if due:
            rows[-1] |= self._scores(state, "validation")
            self.display.validation(rows[-1])
        self._log.write(rows)  # Before the save, so that a kill leaves no gap.
        if state is not None:
            self._checkpoints.save(step, state, self._clock(stepper.seconds), length=steps)
        if step == steps:
            self._conclude(state, self._clock(stepper.seconds))

    def _rows(self, metrics: Metrics, last: int, *, due: bool) -> list[Row]:
        log_every = self.experiment.log_every or max(1, self.experiment.steps // _ROWS)
        first = last + 1 - len(next(iter(metrics.values()), [0]))
        broken = {name: ~np.isfinite(values) for name, values in metrics.items()}
        if places := [int(mask.argmax()) for mask in broken.values() if mask.any()]:
            place = min(places)
            raise self._diverged(first + place, [name for name in broken if broken[name][place]])
        return [
            {"step": step} | {name: float(values[step - first]) for name, values in metrics.items()}
            for step in range(first, last + 1)
            if step % log_every == 0 or (due and step == last)
        ]

    def _diverged(self, step: int, names: list[str]) -> UserError:
        saved = self._checkpoints.steps()
        kept = f"The last finite checkpoint is step {saved[-1]}." if saved else "Nothing was saved."
        return UserError(
            f"NaN or infinity at step {step} in {', '.join(names)}. {kept}\n"
            "Lower the learning rate or that term's weight, in another --workdir."
        )

    def _model(self, state: State) -> Model:
        return Model(self.experiment.method, state, self.dataset.description)

    def _scores(self, state: State, name: str) -> Row:
        split = getattr(self.dataset, name)
        return self._model(state).scores(split, on=name) if split else {}

    def _clock(self, training: float) -> Clock:
        return Clock(
            training=self._earlier.training + training,
            compiling=self._earlier.compiling + self.program.compile_seconds,
            wall=self._earlier.wall + time.perf_counter() - self._began,
        )

    def _conclude(self, state: State, clock: Clock) -> None:
        """The test set is scored here alone: once, on the final model."""
        scores = self._scores(state, "test") | self._scores(state, "validation")
        steps, test = self.experiment.steps, self.dataset.test
        summary = {
            "method": self.experiment.method.name(),
            "steps": steps,
            "seed": self.experiment.seed,
            "n_labelled": self.dataset.num_labelled,
            "n_test": len(test.y) if test else 0,
            "test_error": None,
            **scores,
            "steps_per_second": steps / clock.training,
            "compile_seconds": clock.compiling,
            "wall_seconds": self._clock(0).wall,
            "n_parameters": count_parameters(state),
            "n_devices": self.program.devices.count,
            "device": jax.devices()[0].device_kind,
            "feed": self.feed.kind,
            "jax_version": jax.__version__,
            "resumed_from": self.start,
        }
        write_json(self.workdir / SUMMARY, summary)
        self.outcome = Result(self._model(state), self.dataset, summary)
