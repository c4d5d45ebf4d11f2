"""The devices of a run. Each holds the whole state, and takes its share of every batch."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxssl.errors import UserError
from jaxssl.ops.sharding import AXIS
from jaxssl.train import hosts


class Devices:
    """The first `count` devices, or all those of every host."""

    def __init__(self, count: int | None = None) -> None:
        present = jax.devices() if hosts.count() > 1 else jax.local_devices()
        if count and (count > len(present) or (count < len(present) and hosts.count() > 1)):
            raise UserError(f"--devices is {count}, but there are {len(present)}.\nLeave it out.")
        self.count = count or len(present)
        self._mesh = Mesh(np.array(present[: self.count]), (AXIS,), axis_types=(AxisType.Auto,))

    def sharing(self) -> AbstractContextManager[Any]:
        """What is traced within this splits its batches."""
        return jax.set_mesh(self._mesh) if self.count > 1 else nullcontext()

    def spread(self, tree: Any) -> Any:
        """A copy on each device, of values that every host has."""
        if self.count == 1:  # Committed, so that new and restored states share cached programs.
            return jax.device_put(tree, jax.device_put(0).sharding)
        everywhere = NamedSharding(self._mesh, PartitionSpec())

        def copies(x: Any) -> jax.Array:
            parts = [jax.device_put(x, device) for device in self._mesh.local_devices]
            return jax.make_array_from_single_device_arrays(np.shape(x), everywhere, parts)

        return jax.tree.map(copies, tree)

    def local(self, tree: Any) -> Any:
        """The copy on this host's first device."""
        return tree if self.count == 1 else jax.tree.map(lambda x: x.addressable_data(0), tree)
