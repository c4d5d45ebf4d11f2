"""Running a network with explicit weights and batch statistics."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxssl.nets.layers import STATISTICS
from jaxssl.types import Key

_MEASURING_BATCH = 128


def initial(network: nn.Module, key: Key, *inputs: Any) -> tuple[Any, Any]:
    """Fresh weights, and placeholder statistics for `measure` to replace."""
    variables = network.init(key, *inputs)
    return variables["params"], jax.tree.map(jnp.zeros_like, variables.get(STATISTICS, {}))


def run(network: nn.Module, params: Any, *inputs: Any, statistics: Any = None) -> tuple[Any, Any]:
    """The output, and the batch statistics that it used: those given, or else the batch's own."""
    variables = {"params": params, STATISTICS: statistics or {}}
    output, used = network.apply(variables, *inputs, mutable=STATISTICS)
    return output, used.get(STATISTICS, {})


def measure(network: nn.Module, params: Any, rows: tuple[Array, ...], *rest: Any) -> Any:
    """The batch statistics of `network(*rows, *rest)`, averaged over batches to bound memory."""
    size = min(_MEASURING_BATCH, len(rows[0]))
    batches = [x[: len(x) // size * size].reshape(-1, size, *x.shape[1:]) for x in rows]
    each = jax.lax.map(lambda batch: run(network, params, *batch, *rest)[1], batches)
    return jax.tree.map(partial(jnp.mean, axis=0), each)
