"""Jobs on this machine: a worker process for each GPU, or a single one.

A worker takes job after job, so that they share its start-up and compilations. It ends with the
command, even a killed one, which the processes of submitit's local executor would not.
"""

import multiprocessing
import os
import shutil
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from jaxssl.errors import Stopped, UserError
from jaxssl.sweep.jobs import Job, record_failure
from jaxssl.train.signals import stop_requests

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def gpus() -> list[str]:
    """Their names for CUDA_VISIBLE_DEVICES. Asking JAX would reserve their memory."""
    if os.environ.get("JAX_PLATFORMS") == "cpu" or not shutil.which("nvidia-smi"):
        return []
    if _VISIBLE in os.environ:
        return [name for name in os.environ[_VISIBLE].split(",") if name and name != "-1"]
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True)
    return [] if listed.returncode else listed.stdout.split()


class _Worker:
    def __init__(self, gpu: str | None, set_up: Callable[[], None]) -> None:
        context = multiprocessing.get_context("spawn")
        self.gpu, (self.pipe, theirs) = gpu, context.Pipe()
        self.process = context.Process(target=_work, args=(theirs, gpu, set_up))
        # It inherits this from its first line on. The command passes Ctrl-C on as SIGTERM.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        self.process.start()
        signal.signal(signal.SIGINT, handler)
        theirs.close()


def run_locally(
    jobs: Sequence[Job], set_up: Callable[[], None], ended: Callable[[Job], None], slots: list[str]
) -> None:
    """`set_up` runs first in each worker, and `ended` here after each job. `slots` are GPUs."""
    waiting = deque(jobs)
    idle = [_Worker(gpu, set_up) for gpu in (slots or [None])[: len(jobs)]]  # type: ignore[list-item]
    busy: dict[Connection, tuple[_Worker, Job]] = {}
    with stop_requests() as signals:
        try:
            while (waiting or busy) and not signals:
                while waiting and idle:
                    worker, job = idle.pop(), waiting.popleft()
                    busy[worker.pipe] = worker, job
                    with suppress(OSError):  # If it is dead, reading will tell.
                        worker.pipe.send(job)
                for pipe in wait(busy, timeout=0.2) if not signals else ():
                    worker, job = busy.pop(pipe)  # type: ignore[call-overload]
                    if _survived(worker, job):
                        idle.append(worker)
                    elif waiting and not signals:
                        idle.append(_Worker(worker.gpu, set_up))
                    ended(job)
        finally:
            workers = [*idle, *(worker for worker, _ in busy.values())]
            for worker in workers:
                worker.process.terminate()  # One that trains saves first.
            for worker in workers:
                worker.process.join()
    if signals:
        raise Stopped("stopped the sweep.\nRun the same command to resume.", signals[0])


def _survived(worker: _Worker, job: Job) -> bool:
    try:
        return worker.pipe.recv()
    except (EOFError, OSError):
        worker.process.join()
        status = worker.process.exitcode or 0
        how = f"with status {status}" if status >= 0 else f"by {signal.Signals(-status).name}"
        hint = ", perhaps for lack of memory" * (status == -signal.SIGKILL)
        record_failure(list(job.folders.values()), f"its process was ended {how}{hint}.")
        return False


def _work(pipe: Connection, gpu: str | None, set_up: Callable[[], None]) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ |= {_VISIBLE: gpu} if gpu else {}
    set_up()
    try:
        while True:
            pipe.recv()()
            pipe.send(True)
    except (UserError, EOFError):  # It was stopped, or cannot even write down a failure.
        pipe.send(False)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
