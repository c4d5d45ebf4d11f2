"""The error that the commands show without a traceback, and checks that raise it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UserError(Exception):
    """Something that the user can fix. The message names the cause and the fix."""


class Stopped(UserError):
    """A signal ended training, after a checkpoint was saved."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


class HostLost(UserError):
    """Another host of the run has died, so this process cannot shut down in the usual way."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failed write with its path."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"cannot write {path}: {error.strerror or error}.\n"
            "Free some space or fix the path, then run the command again."
        ) from None


def require_range(
    settings: object, *names: str, low: float, high: float = math.inf, closed: bool = False
) -> None:
    """Refuse the named fields unless `low <= value < high`, or `<= high` if `closed`."""
    for name in names:
        value = getattr(settings, name)
        if not (low <= value < high or (closed and value == high)):
            limit = "" if high == math.inf else f" and {'at most' if closed else 'below'} {high}"
            raise UserError(
                f"{type(settings).__name__} setting {name.replace('_', '-')} is {value}.\n"
                f"Use a number that is at least {low}{limit}."
            )


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Begin the message of any mistake with the file or source that it concerns."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{subject}: {error}") from None
