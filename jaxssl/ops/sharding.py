"""Data parallelism. Under a mesh, batches are split over its devices; otherwise nothing changes.

Programs are written for the whole batch, and the compiler adds the communication. So statistics,
class means and tables are global without a word from the methods.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec
from jaxtyping import Array

AXIS = "batch"


def device_count() -> int:
    """How many devices share the batches of what is being traced."""
    mesh = jax.sharding.get_abstract_mesh()
    return mesh.shape[AXIS] if AXIS in mesh.auto_axes else 1


def split_batch(x: Array, axis: int = 0) -> Array:
    """Give each device a part of `axis`. Its length need not divide by their number."""
    if device_count() == 1:
        return x
    return jax.lax.with_sharding_constraint(x, PartitionSpec(*[None] * axis, AXIS))


def replicated(tree: Any) -> Any:
    """Give each device the whole of every array."""
    return tree if device_count() == 1 else jax.lax.with_sharding_constraint(tree, PartitionSpec())


def on_each_device(op: Callable[[Array, Array], Array], maps: Array, kernel: Array) -> Array:
    """Run `op` on each device's own examples of (height, width, batch, channels) maps.

    The CPU ops merge the batch axis with others, which would make the compiler gather it.
    """
    n, split = maps.shape[2], PartitionSpec(None, None, AXIS)
    maps = jnp.pad(maps, [(0, 0), (0, 0), (0, -n % device_count()), (0, 0)])
    local = jax.shard_map(op, in_specs=(split, PartitionSpec()), out_specs=split, check_vma=False)
    return local(maps, kernel)[:, :, :n]
