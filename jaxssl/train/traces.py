"""Traced steps, kept on disk. JAX's own cache spares a repeated command only the compilation.

That cache is keyed by the traced program. This one must tell without tracing whether the program
would be the same, so it takes in all the code that may have run, and stands aside when in doubt.
"""

import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import flax
import jax
import jaxlib
import numpy as np
import optax
from jax.stages import Lowered

import jaxssl
from jaxssl.config.files import files_run
from jaxssl.config.stored import to_json
from jaxssl.ops.sharding import device_count
from jaxssl.train import kept

_loaded: dict[str, Any] = {}  # So that runs in one process share their compilations.


def lower_step(step: Any, settings: Sequence[Any], *arguments: Any) -> Lowered:
    """As `step.lower`. The step donates its first argument, the state, and returns the next."""
    name = _name(step, settings, arguments)
    if name is None:
        return step.lower(*settings, *arguments)
    if name not in _loaded:
        if not (stored := kept.read(name)):
            stored = _traced(partial(step, *settings), arguments)
            kept.write(name, stored)
        _loaded[name] = _revived(stored)
    return _loaded[name].lower(*arguments)


def _traced(step: Any, arguments: Any) -> bytes:
    """With the state as a list, since an export cannot store our classes."""
    leaves, structure = jax.tree.flatten(arguments)

    def flat(*leaves: Any) -> Any:
        state, metrics = step(*jax.tree.unflatten(structure, leaves))
        return jax.tree.leaves(state), metrics

    return bytes(jax.export.export(jax.jit(flat))(*leaves).serialize())


def _revived(stored: bytes) -> Any:
    exported = jax.export.deserialize(bytearray(stored))

    def stored_step(state: Any, *rest: Any) -> Any:
        leaves, metrics = exported.call(*jax.tree.leaves((state, *rest)))
        return jax.tree.unflatten(jax.tree.structure(state), leaves), metrics

    return jax.jit(stored_step, donate_argnums=0)


def _name(step: Any, settings: Sequence[Any], arguments: Any) -> str | None:
    """A digest of all that decides the trace; `None` where that cannot be known."""
    if not kept.wanted(*settings) or device_count() > 1:
        return None
    files = sorted(_sources())
    try:
        code = b"\0".join(path.read_bytes() for path in files)
        if any(path.stat().st_ctime > jaxssl.IMPORTED_AT for path in files):
            return None  # What is on disk may not be what this process runs.
    except OSError:
        return None
    words = set(re.findall(rb"\w\w+", code))  # The code may read any variable that it names.
    facts = (
        step.__name__,
        to_json(settings),
        jax.tree.structure(arguments),
        [jax.typeof(leaf) for leaf in jax.tree.leaves(arguments)],
        sorted(jax.config.values.items()),
        [library.__version__ for library in (flax, jax, jaxlib, np, optax)],
        sorted(item for item in os.environ.items() if os.fsencode(item[0]) in words),
    )
    return f"{hashlib.sha256(code + ascii(facts).encode()).hexdigest()}.step"


def _sources() -> set[Path]:
    """This package, the config files, and every loaded module that is not an installed one."""
    loaded = {getattr(m, "__dict__", {}).get("__file__") for m in list(sys.modules.values())}
    standard, installed = sysconfig.get_path("stdlib"), ("site-packages", "dist-packages")
    own = {
        Path(file)
        for file in loaded
        if file and not file.startswith(standard) and not any(part in file for part in installed)
    }
    return {*Path(jaxssl.__file__).parent.rglob("*.py"), *files_run, *own}
