"""Training over several hosts. The first leads: it alone has the run folder and decides each
dispatch. The others follow, and need nothing but the same command and data.
"""

import ipaddress
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxssl.errors import HostLost, UserError

FINISHED, FAILED = -1, -2  # What the leader sends in place of a step.
_SILENCE = 30  # Seconds without a heartbeat, after which a host counts as lost.
_alone = ContextVar("alone", default=False)


def join(total: int | None, index: int | None, coordinator: str | None) -> None:
    """Meet the other hosts. Without a `total`, Slurm, Open MPI or the TPU says who they are."""
    # The loop handles SIGTERM itself. This service would swallow it.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            coordinator,
            total,
            index,
            cluster_detection_method="deactivate" if total else None,
            coordinator_bind_address=_if_numeric(coordinator),
            heartbeat_timeout_seconds=_SILENCE,
        )
    except (ValueError, RuntimeError) as error:
        raise UserError(
            f"cannot join the other hosts: {error}\n"
            "Start under srun or on a TPU, or pass --hosts N --host I --coordinator ADDRESS:PORT."
        ) from None
    exchange(0)  # The first connection has a short timeout, so make it before data is loaded.


def count() -> int:
    """How many hosts take part in a run that starts now."""
    return 1 if _alone.get() else jax.process_count()


@contextmanager
def alone() -> Iterator[None]:
    """For the leader: train something without the others."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def leads() -> bool:
    """Whether this process is the first host, or the only one."""
    return jax.process_index() == 0


def exchange(*values: int) -> np.ndarray:
    """A row of every host's values, the leader's first. All hosts must call it together."""
    if count() == 1:
        return np.array([values])
    with in_contact():
        return multihost_utils.process_allgather(np.array(values, np.int32))


def from_leader(tree: Any) -> Any:
    """The leader's arrays, on every host."""
    if count() == 1:
        return tree
    with in_contact():
        sent = multihost_utils.broadcast_one_to_all(tree)
    return jax.tree.map(lambda new, old: new.astype(old.dtype), sent, tree)


def digest(text: str) -> int:
    """A number that `exchange` can carry."""
    return zlib.crc32(text.encode()) >> 1


@contextmanager
def in_contact() -> Iterator[None]:
    """Name the likely cause if work that needs every host fails."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if count() == 1 or not any(word in str(error) for word in ("Gloo", "NCCL")):
            raise
        raise HostLost(
            "lost contact with another host: it has failed or was killed.\n"
            "Run the same command on every host to resume from the last checkpoint."
        ) from None


def _if_numeric(coordinator: str | None) -> str | None:
    """Listen on that address alone. A name may mean loopback on its own host, so it cannot."""
    with suppress(ValueError):
        ipaddress.ip_address((coordinator or "").rpartition(":")[0].strip("[]"))
        return coordinator
    return None
