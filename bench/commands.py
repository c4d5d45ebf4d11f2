"""Running `jaxssl` as a user does: a new process, here with caches of its own."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

JAXSSL = sys.executable, "-m", "jaxssl.main"


def timed(caches: Path | None, *command: str, until: Callable[[], bool] | None = None) -> float:
    """The seconds until a command ends or, if given, until a condition first holds.

    Without `caches` it uses the user's. Downloaded backbones are always the user's.
    """
    places = {"JAX_COMPILATION_CACHE_DIR": f"{caches}/xla", "XDG_CACHE_HOME": f"{caches}/cache"}
    places["HF_HOME"] = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
    environment = os.environ | (places if caches else {})
    began = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=sys.stderr) as process:
        while process.poll() is None and not (until and until()):
            time.sleep(0.02)
        seconds = time.perf_counter() - began
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed with status {process.returncode}")
    return seconds
