"""Running a sweep: check it, find what is missing, and hand that out as jobs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxssl.config.experiment import Experiment
from jaxssl.config.stored import to_json
from jaxssl.data.dataset import load_dataset
from jaxssl.errors import UserError
from jaxssl.methods.players import count_parameters
from jaxssl.sweep import jobs as work
from jaxssl.sweep import local, slurm
from jaxssl.sweep.plan import Plan, Row
from jaxssl.sweep.results import with_validation
from jaxssl.train import folder as runs
from jaxssl.train.model import abstract_state

_SMALL_MODEL, _SMALL_EXAMPLE, _TOGETHER = 5_000_000, 2048, 10  # Weights, values and seeds.


@dataclass(frozen=True, kw_only=True)
class Launch:
    """Where and how a sweep runs."""

    file: Path
    config: str | None
    workdir: Path
    set_up: Callable[[], None]  # For each process that runs jobs.
    say: Callable[[str], None]
    cluster: slurm.Slurm | None = None
    together: int | None = None  # Seeds in one program. None chooses.


def run_sweep(rows: list[tuple[Row, Experiment]], metrics: Sequence[str], launch: Launch) -> None:
    """Finish the runs that are missing. Those that fail leave their cause in their folder."""
    workdir, cluster = launch.workdir, launch.cluster
    if cluster:
        slurm.executor(workdir, cluster)  # Refuses a machine without Slurm.
        slurm.wait_for_earlier(workdir, launch.say)
    shared = any((experiment.devices or 1) > 1 for _, experiment in rows)
    slots = [] if cluster or shared else local.gpus()
    accelerated = bool(cluster.gpus == cluster.nodes == 1 if cluster else slots)
    jobs = _missing(rows, metrics, launch, accelerated)
    with runs.locked(workdir):
        Plan(metrics, [row for row, _ in rows]).save(workdir)
        total, left = sum(len(row.seeds) for row, _ in rows), sum(len(j.folders) for j in jobs)
        launch.say(f"{total - left} of {total} runs are finished.")
        for path in (path for job in jobs for path in job.folders.values()):
            (path / work.FAILURE).unlink(missing_ok=True)

        def ended(job: work.Job) -> None:
            for path in job.folders.values():
                outcome = _outcome(path, job.settings["steps"], metrics)
                launch.say(f"{path.parent.name}/{path.name}: {outcome}")

        if jobs and cluster:
            launch.say("Submitting the rest. Its jobs go on if this command is stopped.")
            slurm.run_on_slurm(jobs, launch.set_up, ended, workdir.absolute(), cluster)
        elif jobs:
            local.run_locally(jobs, launch.set_up, ended, slots)


def _outcome(path: Path, steps: int, metrics: Sequence[str]) -> str:
    if not (summary := work.finished_summary(path, steps, metrics)):
        return f"failed: {cause}" if (cause := work.failure(path)) else "stopped."
    names = [name for name in with_validation(metrics) if summary.get(name) is not None]
    return ", ".join(f"{name} {summary[name]:.2f}" for name in names) or "finished."


def _missing(
    rows: list[tuple[Row, Experiment]], metrics: Sequence[str], launch: Launch, accelerated: bool
) -> list[work.Job]:
    """The first seeds of all rows come first, so that a stopped sweep has a whole table."""
    found, problems, notes = [], [], set()
    for row, experiment in rows:
        folders = {seed: row.run(launch.workdir.absolute(), seed) for seed in row.seeds}
        together = launch.together or 1
        try:
            source = work.source_of(work.reading_of(experiment))
            description = load_dataset(experiment.data, experiment.seed, source).description
            size = count_parameters(abstract_state(experiment, description)) if accelerated else 0
        except UserError as error:  # Its jobs will fail with this, unless every row does.
            if any((path / runs.CONFIG).exists() for path in folders.values()):
                raise  # Runs that cannot be checked must not enter the table.
            problems.append(error)
        else:
            if 0 < size <= _SMALL_MODEL and math.prod(description.shape) <= _SMALL_EXAMPLE:
                together = launch.together or _TOGETHER
            for seed, path in folders.items():
                if (path / runs.CONFIG).exists():
                    data = load_dataset(experiment.data, seed, source).description
                    notes.update(runs.check(path, replace(experiment, seed=seed), data))
        seeds = [
            s for s in folders if not work.finished_summary(folders[s], experiment.steps, metrics)
        ]
        found += [
            work.Job(
                settings=to_json(replace(experiment, devices=1) if together > 1 else experiment),
                folders={seed: folders[seed] for seed in seeds[i : i + together]},
                judged=work.needs_judge(metrics),
                file=launch.file.absolute(),
                config=launch.config,
            )
            for i in range(0, len(seeds), together)
        ]
    if len(problems) == len(rows):
        raise problems[0]
    for note in sorted(notes):
        launch.say(note)
    return sorted(found, key=lambda job: min(job.folders))
