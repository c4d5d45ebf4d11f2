"""The training loop. It never asks which method it has."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jaxssl.config.experiment import Experiment
from jaxssl.data.splits import Source
from jaxssl.errors import HostLost, Stopped, UserError
from jaxssl.train import hosts
from jaxssl.train.display import Display, description_of
from jaxssl.train.folder import decisive_settings
from jaxssl.train.model import Model
from jaxssl.train.run import Result, Run
from jaxssl.train.signals import stop_requests
from jaxssl.train.stepping import StackedStepper, Stepper
from jaxssl.types import Setup

_SAVES, _SAVE_SECONDS = 5, 600


def train(
    experiment: Experiment,
    workdir: str | Path,
    source: Source | None = None,
    *,
    quiet: bool = False,
) -> Result:
    """Train in `workdir`, going on from its newest checkpoint. `source` saves reading the data.

    Among several hosts, all call this. Only the first gets a summary.
    """
    display = Display(experiment, quiet=quiet or not hosts.leads())
    with _ending_together():
        run = Run(experiment, Path(workdir), source, display)
    if source is None:  # Whoever read it has described it.
        display.say(description_of(experiment.data.source, run.dataset))
    _require_agreement(run)
    if not hosts.leads():
        return _follow(run)
    with _ending_together(), run.opened():
        hosts.exchange(run.start, 0)
        state = hosts.from_leader(run.first_state())
        if not run.outcome:
            _loop([run], Stepper(run.program, run.feed, state, run.start))
        if not isinstance(run.outcome, Result):
            raise run.outcome or AssertionError
    hosts.exchange(hosts.FINISHED, 0)
    return run.outcome


def train_together(
    experiments: Mapping[Path, Experiment], source: Source
) -> dict[Path, Result | UserError]:
    """Train seeds of one experiment in one program, each in its folder. One may fail alone."""
    runs = [Run(e, path, source, Display(e, quiet=True)) for path, e in experiments.items()]
    with ExitStack() as stack:
        for run in runs:
            with _failing_alone(run):
                stack.enter_context(run.opened())
        groups: dict[tuple[int, Setup], list[Run]] = {}  # Those at one step, with one layout.
        for run in (run for run in runs if not run.outcome):
            setup = run.experiment.setup(run.dataset.description)
            groups.setdefault((run.start, setup), []).append(run)
        for (start, _), group in groups.items():
            states, feeds = [run.first_state() for run in group], [run.feed for run in group]
            one_table = feeds[0].kind == "resident" and not group[0].experiment.data.validation
            program = group[0].program.stacked([run.program for run in group], one_table=one_table)
            _loop(group, StackedStepper(program, feeds, states, start))
    return {run.workdir: run.outcome for run in runs if run.outcome}


def _loop(runs: Sequence[Run], stepper: Stepper) -> None:
    """Until every run has its outcome."""
    steps, display = runs[0].experiment.steps, runs[0].display
    save_every = runs[0].experiment.save_every or max(1, steps // _SAVES)
    save_by = time.monotonic() + _SAVE_SECONDS
    with stop_requests() as signals, display.bar:
        while not all(run.outcome for run in runs):
            due = min(steps, (stepper.step // save_every + 1) * save_every)
            stop = stepper.next_stop(due)
            signals += filter(None, hosts.exchange(stop, 0)[:, 1].tolist())
            with hosts.in_contact():
                metrics = stepper.run_to(stop)
            display.update(stop, stepper.latest_rate, stepper.seconds)
            saving = stop == due or bool(signals) or time.monotonic() > save_by
            states = stepper.states() if saving else [None] * len(runs)
            for run, own, state in zip(runs, stepper.each(metrics), states, strict=True):
                if not run.outcome:
                    with _failing_alone(run):
                        run.record(own, stepper, due=stop == due, state=state)
            save_by = time.monotonic() + _SAVE_SECONDS if saving else save_by
            if saving and signals and not all(isinstance(r.outcome, UserError) for r in runs):
                raise Stopped(
                    f"stopped, and saved step {stop} of {steps} in {runs[0].workdir}.\n"
                    "Run the same command to resume.",
                    signals[0],
                )


def _follow(run: Run) -> Result:
    """Take the steps that the leader calls, and pass on any signal to it."""
    state, stepper = run.program.init(), None
    with stop_requests() as signals:
        while (step := int(hosts.exchange(0, *signals[:1] or [0])[0, 0])) >= 0:
            if stepper is None:
                stepper = Stepper(run.program, run.feed, hosts.from_leader(state), step)
                continue
            with hosts.in_contact():
                stepper.run_to(step)
    if step == hosts.FAILED:
        raise UserError("the first host has stopped the run.\nIts output says why.")
    assert stepper
    state, _ = run.program.finish(stepper.state)
    return Result(Model(run.experiment.method, state, run.dataset.description), run.dataset, {})


def _require_agreement(run: Run) -> None:
    settings = decisive_settings(run.experiment, run.dataset.description)
    found = hosts.exchange(hosts.digest(json.dumps([settings, run.feed.kind])), 0)[:, 0]
    if (found == hosts.FAILED).any():
        raise UserError(f"host {found.argmin()} could not start.\nIts output says why.")
    if (found != found[0]).any():
        raise UserError(
            f"host {(found != found[0]).argmax()} has other settings or data than the first.\n"
            "Give every host the same command and the same data."
        )


@contextmanager
def _ending_together() -> Iterator[None]:
    """Tell the other hosts of a failure, since they wait for this one."""
    try:
        yield
    except UserError as error:
        if not isinstance(error, HostLost):
            hosts.exchange(hosts.FAILED, 0)
        raise


@contextmanager
def _failing_alone(run: Run) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        run.outcome = error
