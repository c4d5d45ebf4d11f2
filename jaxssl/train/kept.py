"""Files that shorten the start of a repeated command on a CPU. Any of them may be deleted."""

import os
from contextlib import suppress
from typing import Any

from filelock import FileLock

from jaxssl import KEEP_STARTS
from jaxssl.config.stored import types_in
from jaxssl.data.rows import cache_folder
from jaxssl.errors import UserError
from jaxssl.ops.backend import use_cpu_ops
from jaxssl.train.folder import write_whole


def wanted(*settings: Any) -> bool:
    """Never with someone's own class, which may take constants from anywhere, such as a file."""
    classes = [cls for setting in settings for cls in (type(setting), *types_in(setting))]
    ours = all(cls is bool or cls.__module__.startswith("jaxssl.") for cls in classes)
    return ours and os.environ.get(KEEP_STARTS) == "1" and use_cpu_ops()


def read(name: str) -> bytes | None:
    """What `write` was given, if anything."""
    with suppress(OSError):
        return cache_folder("starts", name).read_bytes()
    return None


def write(name: str, content: bytes) -> None:
    """A run goes on if the cache cannot be written."""
    folder = cache_folder("starts")
    with suppress(OSError, UserError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # A whitening tells of the data.
        with FileLock(folder / "lock"):
            write_whole(folder / name, content)
