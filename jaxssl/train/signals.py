"""Turning Ctrl-C and SIGTERM into a request that the loop serves between dispatches."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# submitit has Slurm send the last one shortly before a job's time is up.
_SIGNALS = signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGUSR2", signal.SIGTERM)


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Gives the list of signals received. A second Ctrl-C interrupts at once."""
    received: list[int] = []

    def note(number: int, _: FrameType | None) -> None:
        received.append(number)
        if received.count(signal.SIGINT) > 1:
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()  # Only it may handle signals.
    previous = {number: signal.signal(number, note) for number in {*_SIGNALS} if is_main}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
