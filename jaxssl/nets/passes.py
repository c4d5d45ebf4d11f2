"""Running a network with explicit weights and batch statistics."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxssl import ops
from jaxssl.nets.layers import NORM_INPUTS, STATISTICS
from jaxssl.types import Key

Recording = dict[str, Any]  # The input and the statistics of each batch norm in one pass.
Inputs = tuple[Any, ...]  # Each is an array, or hashable.
_MEASURING_BATCH = 128


def initial(network: nn.Module, key: Key, *inputs: Any) -> tuple[Any, Any]:
    """Fresh weights, and placeholder statistics for `measure` to replace."""
    variables = network.init(key, *inputs)
    return variables["params"], jax.tree.map(jnp.zeros_like, variables.get(STATISTICS, {}))


def run(network: nn.Module, params: Any, *inputs: Any, statistics: Any = None) -> Any:
    """The output under the given batch statistics, or else the batch's own."""
    return _apply(network, {"params": params, STATISTICS: statistics or {}}, inputs)


def record(network: nn.Module, params: Any, *inputs: Any) -> tuple[Any, Recording]:
    """The output under the batch's own statistics, and what `replay` needs."""
    output, recording = _apply(network, {"params": params}, inputs, (STATISTICS, NORM_INPUTS))
    return output, dict(recording)


def replay(network: nn.Module, params: Any, recording: Recording, *inputs: Any) -> Any:
    """Repeat a recorded pass on the same inputs, to differentiate it with respect to them.

    Weights and statistics are held fixed, so examples are independent. Each batch norm takes its
    input's value from the recording, which leaves the compiler only the derivatives to compute.
    """
    return _apply(network, jax.lax.stop_gradient({"params": params} | recording), inputs)


def measure(network: nn.Module, params: Any, rows: tuple[Any, ...], *rest: Any) -> Any:
    """The batch statistics of `network(*rows, *rest)`, averaged over batches to bound memory."""

    def statistics(batch: tuple[Array, ...]) -> Any:
        return record(network, params, *batch, *rest)[1].get(STATISTICS, {})

    size = min(_MEASURING_BATCH, len(rows[0]))
    whole = len(rows[0]) // size * size
    batches = jax.tree.map(lambda x: x[:whole].reshape(-1, size, *x.shape[1:]), rows)
    return jax.tree.map(partial(jnp.mean, axis=0), jax.lax.map(statistics, batches))


def _apply(network: nn.Module, variables: Any, inputs: Inputs, mutable: Any = False) -> Any:
    """Passes that differ only in their arrays' values are traced once, which shortens start-up."""
    arrays = tuple(x if isinstance(x, jax.Array | np.ndarray) else None for x in inputs)
    settings = tuple(x if array is None else None for x, array in zip(inputs, arrays, strict=True))
    return _traced(network, mutable, settings, variables, arrays)


@jax.jit(static_argnums=(0, 1, 2))
def _traced(
    network: nn.Module, mutable: Any, settings: Inputs, variables: Any, arrays: Inputs
) -> Any:
    """Every network's first input is its batch."""
    inputs = [x if array is None else array for x, array in zip(settings, arrays, strict=True)]
    return network.apply(variables, *map(ops.split_batch, inputs[:1]), *inputs[1:], mutable=mutable)
