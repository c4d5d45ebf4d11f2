"""Orbax checkpoints of the joint state."""

import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import jax
import orbax.checkpoint as ocp

from jaxssl.errors import UserError
from jaxssl.methods.base import State

_PARTS = 5


@dataclass(frozen=True, kw_only=True)
class Clock:
    """Seconds that a run has taken so far, over all its starts."""

    training: float = 0.0
    compiling: float = 0.0
    wall: float = 0.0


class Checkpoints:
    """The folders `checkpoints/<step>`. Orbax gives one its name only when it is complete."""

    def __init__(self, workdir: Path) -> None:
        self._folder = workdir.absolute() / "checkpoints"
        # Among several hosts the first saves alone, and must not wait for the others.
        alone = ocp.options.MultiprocessingOptions(active_processes={0})
        handler = ocp.CompositeCheckpointHandler(
            composite_options=ocp.CompositeOptions(multiprocessing_options=alone),
            state=ocp.StandardCheckpointHandler(multiprocessing_options=alone),
            clock=ocp.JsonCheckpointHandler(multiprocessing_options=alone),
        )
        self._orbax = ocp.Checkpointer(handler, multiprocessing_options=alone)

    def steps(self) -> list[int]:
        """The steps that are saved, oldest first."""
        return sorted(int(path.name) for path in self._folder.glob("*") if path.name.isdecimal())

    def save(self, step: int, state: State, clock: Clock, *, length: int) -> None:
        """Write a checkpoint of a run of `length` steps and wait for it. Only then remove any."""
        path = self._folder / str(step)
        state = jax.device_get(state)  # Quicker to write, and Orbax refuses one host's own arrays.
        items = {"state": ocp.args.StandardSave(state), "clock": ocp.args.JsonSave(asdict(clock))}
        try:
            self._orbax.save(path, ocp.args.Composite(**items))
            for old in superseded(self.steps(), length):
                # Renamed first, so that a kill cannot leave half of a checkpoint under its name.
                (self._folder / str(old)).rename(self._folder / f"{old}.removed-tmp")
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as ValueError.
            raise UserError(
                f"cannot write the checkpoint {path}: {_cause(error)}\n"
                "Earlier checkpoints are intact. Free some space, then run the same command."
            ) from None
        finally:
            for leftover in self._folder.glob("*-tmp*"):
                shutil.rmtree(leftover, ignore_errors=True)

    def restore(self, step: int, abstract: State) -> tuple[State, Clock]:
        """Load onto the present device, wherever the checkpoint was written."""
        path, here = self._folder / str(step), jax.device_put(0).sharding
        target = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=here), abstract
        )
        items = {"state": ocp.args.StandardRestore(target), "clock": ocp.args.JsonRestore()}
        try:
            restored = self._orbax.restore(path, ocp.args.Composite(**items))
        except Exception as error:  # Orbax wraps read errors in a bare Exception.
            raise UserError(
                f"cannot read the checkpoint {path}: {_cause(error)}\n"
                "Move that folder away to go on from the checkpoint before it."
            ) from None
        return restored["state"], Clock(**restored["clock"])


def superseded(steps: list[int], length: int) -> list[int]:
    """All but the newest two, and the last in each fifth of the run."""
    last_of_part = {-(-_PARTS * step // length): step for step in steps}
    return [step for step in steps[:-2] if step not in last_of_part.values()]


def _cause(error: Exception) -> str:
    """The message without the source locations that TensorStore appends."""
    return str(error).split(" [source locations")[0].split(" [tensorstore_spec")[0]
