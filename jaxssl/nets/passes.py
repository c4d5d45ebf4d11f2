"""Running a network with explicit weights and batch statistics."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxssl import ops
from jaxssl.nets.layers import NORM_INPUTS, STATISTICS
from jaxssl.types import Key

Recording = dict[str, Any]  # The input and the statistics of each batch norm in one pass.
_MEASURING_BATCH = 128


def initial(network: nn.Module, key: Key, *inputs: Any) -> tuple[Any, Any]:
    """Fresh weights, and placeholder statistics for `measure` to replace."""
    variables = network.init(key, *inputs)
    return variables["params"], jax.tree.map(jnp.zeros_like, variables.get(STATISTICS, {}))


def run(network: nn.Module, params: Any, *inputs: Any, statistics: Any = None) -> Any:
    """The output under the given batch statistics, or else the batch's own."""
    return network.apply({"params": params, STATISTICS: statistics or {}}, *_split(inputs))


def record(network: nn.Module, params: Any, *inputs: Any) -> tuple[Any, Recording]:
    """The output under the batch's own statistics, and what `replay` needs."""
    output, recording = network.apply(
        {"params": params}, *_split(inputs), mutable=[STATISTICS, NORM_INPUTS]
    )
    return output, dict(recording)


def replay(network: nn.Module, params: Any, recording: Recording, *inputs: Any) -> Any:
    """Repeat a recorded pass on the same inputs, to differentiate it with respect to them.

    Weights and statistics are held fixed, so examples are independent. Each batch norm takes its
    input's value from the recording, which leaves the compiler only the derivatives to compute.
    """
    return network.apply(jax.lax.stop_gradient({"params": params} | recording), *_split(inputs))


def measure(network: nn.Module, params: Any, rows: tuple[Any, ...], *rest: Any) -> Any:
    """The batch statistics of `network(*rows, *rest)`, averaged over batches to bound memory."""

    def statistics(batch: tuple[Array, ...]) -> Any:
        return record(network, params, *batch, *rest)[1].get(STATISTICS, {})

    size = min(_MEASURING_BATCH, len(rows[0]))
    whole = len(rows[0]) // size * size
    batches = jax.tree.map(lambda x: x[:whole].reshape(-1, size, *x.shape[1:]), rows)
    return jax.tree.map(partial(jnp.mean, axis=0), jax.lax.map(statistics, batches))


def _split(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Every network's first input is its batch."""
    return *map(ops.split_batch, inputs[:1]), *inputs[1:]
