"""Running `jaxssl` as a user does: a new process, here with caches of its own."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

JAXSSL = "-m", "jaxssl.main"


def timed(caches: Path, *arguments: str, until: Callable[[], bool] | None = None) -> float:
    """The seconds until `python ARGUMENTS` ends or, if given, until a condition first holds."""
    places = {"JAX_COMPILATION_CACHE_DIR": f"{caches}/xla", "XDG_CACHE_HOME": f"{caches}/cache"}
    command, began = [sys.executable, *arguments], time.perf_counter()
    with subprocess.Popen(command, env=os.environ | places, stdout=sys.stderr) as process:
        while process.poll() is None and not (until and until()):
            time.sleep(0.02)
        seconds = time.perf_counter() - began
    if process.returncode:
        sys.exit(f"{' '.join(arguments)} failed with status {process.returncode}")
    return seconds
