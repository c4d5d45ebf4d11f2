"""Jobs on Slurm, as one array through submitit."""

import getpass
import hashlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import submitit

from jaxssl.errors import HostLost, Stopped, UserError
from jaxssl.sweep.jobs import Job, record_failure
from jaxssl.train import hosts

_POLL_SECONDS, _MOST_TIMEOUTS = 5, 100
_LARGEST_ARRAY = 1000  # Slurm's default limit.


@dataclass(frozen=True, kw_only=True)
class Slurm:
    """What each job asks for. The fields are the `--slurm.*` flags."""

    partition: str | None = None
    minutes: int = 240
    gpus: int = 1
    nodes: int = 1
    cpus: int = 4
    memory: int = 16
    option: Sequence[str] = ()


@dataclass(frozen=True)
class _Task:
    job: Job
    set_up: Callable[[], None]

    def __call__(self) -> None:
        self.set_up()
        if submitit.JobEnvironment().num_tasks > 1:
            hosts.join(None, None, None)
        try:
            self.job()
        except Stopped as stop:  # It has saved. Before a timeout, submitit's handler requeues.
            signal.raise_signal(stop.signal)
            raise SystemExit(128 + stop.signal) from None
        except HostLost as error:
            print(error, flush=True)
            os._exit(1)  # JAX's exit handler would wait for the lost host.

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """What submitit runs after a requeue: the same job, which resumes."""
        return submitit.helpers.DelayedSubmission(self)


def executor(workdir: Path, slurm: Slurm) -> submitit.SlurmExecutor:
    """One that writes its scripts and logs to slurm/."""
    try:
        found = submitit.SlurmExecutor(workdir / "slurm", max_num_timeout=_MOST_TIMEOUTS)
    except RuntimeError:
        raise UserError("Slurm's srun is not on PATH.\nRun on a login node, or locally.") from None
    options = (text.removeprefix("--").partition("=") for text in slurm.option)
    tasks = max(1, slurm.gpus) if slurm.nodes > 1 else 1  # Over nodes, JAX wants one for each GPU.
    found.update_parameters(
        job_name=_name(workdir),
        partition=slurm.partition,
        time=slurm.minutes,
        nodes=slurm.nodes,
        ntasks_per_node=tasks,
        gpus_per_node=slurm.gpus or None,
        cpus_per_task=slurm.cpus,
        mem=f"{slurm.memory}G",
        signal_delay_s=min(90, 15 * slurm.minutes),
        stderr_to_stdout=True,
        additional_parameters={"requeue": True} | {key: v or True for key, _, v in options},
    )
    return found


def run_on_slurm(
    jobs: Sequence[Job],
    set_up: Callable[[], None],
    ended: Callable[[Job], None],
    workdir: Path,
    slurm: Slurm,
) -> None:
    """Submit and wait. `ended` hears of each job when it leaves the queue."""
    submitter = executor(workdir, slurm)
    waiting: dict[str, tuple[submitit.Job, Job]] = {}
    for start in range(0, len(jobs), _LARGEST_ARRAY):
        some = jobs[start : start + _LARGEST_ARRAY]
        try:
            handles = submitter.submit_array([_Task(job, set_up) for job in some])
        except submitit.core.utils.FailedJobError as error:
            raise UserError(
                f"Slurm refused the jobs: {error}\nCheck the --slurm.* flags."
            ) from None
        waiting |= {h.job_id: (h, job) for h, job in zip(handles, some, strict=True)}
    while waiting:
        time.sleep(_POLL_SECONDS)
        for name in waiting.keys() - queued(workdir):
            handle, job = waiting.pop(name)
            if not _returned(handle):
                cause = f"Slurm job {name} ended early. See {handle.paths.stdout}"
                record_failure(list(job.folders.values()), cause)
            ended(job)


def wait_for_earlier(workdir: Path, say: Callable[[str], None]) -> None:
    """Jobs outlive the command that submitted them, and must not be submitted twice."""
    if names := queued(workdir):
        say(f"Waiting for the jobs that are already in the queue as {_name(workdir)}.")
    while names:
        time.sleep(_POLL_SECONDS)
        names = queued(workdir)


def queued(workdir: Path) -> set[str]:
    """The sweep's jobs that wait or run. Unlike submitit's sacct, squeue needs no accounting."""
    query = ["squeue", "-h", "--array", "-o", "%i", "-u", getpass.getuser(), "-n", _name(workdir)]
    for _ in range(12):  # A busy controller times out now and then.
        listed = subprocess.run(query, capture_output=True, text=True)
        if not listed.returncode:
            return set(listed.stdout.split())
        time.sleep(_POLL_SECONDS)
    raise UserError(f"squeue fails: {listed.stderr.strip()}\nRun the same command when it works.")


def _name(workdir: Path) -> str:
    return f"jaxssl-{hashlib.sha256(os.fsencode(workdir.resolve())).hexdigest()[:8]}"


def _returned(handle: submitit.Job) -> bool:
    return handle.paths.result_pickle.exists() and handle.exception() is None
