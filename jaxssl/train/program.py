"""A method's pure functions, compiled for one run."""

import math
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxssl.config.experiment import Experiment
from jaxssl.data.augment import Augment
from jaxssl.data.feeds import Block, Reference, take_batch
from jaxssl.methods.base import Method, State
from jaxssl.ops.backend import release_freed_memory
from jaxssl.types import BatchSizes, Key, Metrics, Setup

_INIT, _FINISH, _DATA, _STEP = range(4)  # What a key is for.


@jax.jit(static_argnums=(0, 1))
def _init(method: Method, setup: Setup, key: Key, reference: Reference) -> State:
    return method.init(jax.random.fold_in(key, _INIT), setup, reference.examples())


@jax.jit(static_argnums=0, donate_argnums=1)
def _finish(method: Method, state: State, key: Key, reference: Reference) -> tuple[State, Array]:
    state = method.finish(jax.random.fold_in(key, _FINISH), state, reference.examples())
    return state, jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)])


@jax.jit(static_argnums=(0, 1, 2), donate_argnums=3)
def _advance(
    method: Method,
    sizes: BatchSizes,
    augment: Augment,
    state: State,
    key: Key,
    block: Block,
    start: Array,
    stop: Array,
    steps: Array,
) -> tuple[State, Metrics]:
    """Steps `start` to `stop` of `steps`, all within one block; metrics by place in the block.

    The bounds, the seed and the run's length are arguments, so one compilation serves them all,
    and the result does not depend on where dispatches are cut.
    """
    length = len(jax.tree.leaves(block.picks)[0])
    streams = method.streams(sizes)

    @jax.jit  # Traced once, for the shapes of the metrics and for the loop.
    def one(step: Array, state: State) -> tuple[State, Metrics]:
        data_key, step_key = (
            jax.random.fold_in(jax.random.fold_in(key, use), step) for use in (_DATA, _STEP)
        )
        batch = take_batch(data_key, block, step % length, state, streams=streams, augment=augment)
        return method.step(step_key, state, batch, step / steps)

    def body(step: Array, carry: tuple[State, Metrics]) -> tuple[State, Metrics]:
        state, metrics = one(step, carry[0])
        return state, {
            name: log.at[step % length].set(metrics[name]) for name, log in carry[1].items()
        }

    logs = {name: jnp.zeros(length) for name in one.eval_shape(start, state)[1]}
    return jax.lax.fori_loop(start, stop, body, (state, logs))


class Program:
    """Compiles each function at its first use, and keeps count of the time that this takes."""

    def __init__(self, experiment: Experiment, setup: Setup, reference: Reference) -> None:
        method, self._steps = experiment.method, experiment.steps
        self._key, self._reference = jax.random.key(experiment.seed), reference
        # Each function with its static arguments. Runs in one process share their compilations.
        self._init, self._finish = (_init, method, setup), (_finish, method)
        self._phases = {
            math.ceil(start * self._steps): (_advance, phase, setup.batch, experiment.data.augment)
            for start, phase in sorted(method.phases().items())
        }
        self._compiled: dict[Any, Any] = {}
        self.compile_seconds = 0.0
        # Tracing also refuses data that does not fit the networks, before anything compiles.
        self.abstract_state = _init.eval_shape(method, setup, self._key, reference)

    def init(self) -> State:
        """The state at step 0."""
        state = jax.block_until_ready(self._call(self._init, self._key, self._reference))
        # Committed to its device like a restored state, so that both share cached programs.
        return jax.device_put(state, jax.device_put(0).sharding)

    def phase_end(self, step: int) -> int:
        """The first step after `step` that needs another compiled step, or the run's end."""
        return min((start for start in self._phases if start > step), default=self._steps)

    def advance(
        self, state: State, block: Block, start: int, stop: int
    ) -> tuple[State, dict[str, np.ndarray]]:
        """Run steps `start` to `stop` of one phase and block. Returns each step's metrics."""
        phase = self._phases[max(first for first in self._phases if first <= start)]
        bounds = map(np.int32, (start, stop, self._steps))
        state, logs = self._call(phase, state, self._key, block, *bounds)
        steps = np.arange(start, stop)
        return state, {
            name: log.take(steps, mode="wrap") for name, log in jax.device_get(logs).items()
        }

    def finish(self, state: State) -> tuple[State, list[str]]:
        """The state ready to save and use, and the names of its arrays that are not finite."""
        state, finite = self._call(self._finish, state, self._key, self._reference)
        paths = [path for path, _ in jax.tree.leaves_with_path(state)]
        broken = np.flatnonzero(~np.asarray(finite))
        return state, [jax.tree_util.keystr(paths[i], simple=True, separator=".") for i in broken]

    def _call(self, function: tuple[Any, ...], *arguments: Any) -> Any:
        if function not in self._compiled:
            began = time.perf_counter()
            release_freed_memory()
            self._compiled[function] = function[0].lower(*function[1:], *arguments).compile()
            release_freed_memory()
            self.compile_seconds += time.perf_counter() - began
        return self._compiled[function](*arguments)
