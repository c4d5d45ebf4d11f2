"""A method's pure functions, compiled for one run."""

import copy
import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxssl.config.experiment import Experiment
from jaxssl.data.augment import Augment
from jaxssl.data.feeds import Block, Reference, take_batch
from jaxssl.data.whitening import Whitening
from jaxssl.methods.base import Method, State
from jaxssl.ops.backend import COMPILER_OPTIONS, release_freed_memory
from jaxssl.ops.sharding import replicated
from jaxssl.train import kept
from jaxssl.train.devices import Devices
from jaxssl.train.traces import lower_step
from jaxssl.train.whitenings import kept_whitenings, whitenings_in, with_whitenings
from jaxssl.types import BatchSizes, Key, Metrics, Setup

_INIT, _FINISH, _DATA, _STEP = range(4)  # What a key is for.


@jax.jit(static_argnums=(0, 1))
def _fresh(method: Method, setup: Setup, key_data: Array, reference: Reference) -> State:
    key = jax.random.fold_in(jax.random.wrap_key_data(key_data), _INIT)
    return method.init(key, setup, reference.examples())


@jax.jit(static_argnums=(0, 1))
def _init(method: Method, setup: Setup, whitenings: list[Whitening], *arguments: Any) -> State:
    return with_whitenings(_fresh(method, setup, *arguments), whitenings)


@jax.jit(static_argnums=0)
def _finish(method: Method, state: State, key: Key, reference: Reference) -> tuple[State, Array]:
    state = method.finish(jax.random.fold_in(key, _FINISH), state, reference.examples())
    return state, jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)])


@jax.jit(static_argnums=(0, 1, 2), donate_argnums=3)
def _advance(
    method: Method,
    sizes: BatchSizes,
    augment: Augment,
    state: State,
    key_data: Array,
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
    key, streams = jax.random.wrap_key_data(key_data), method.streams(sizes)

    @jax.jit  # Traced once, for the shapes of the metrics and for the loop.
    def one(step: Array, state: State) -> tuple[State, Metrics]:
        data_key, step_key = (
            jax.random.fold_in(jax.random.fold_in(key, use), step) for use in (_DATA, _STEP)
        )
        batch = take_batch(data_key, block, step % length, state, streams=streams, augment=augment)
        return method.step(step_key, state, batch, step / steps)

    def body(step: Array, carry: tuple[State, Metrics]) -> tuple[State, Metrics]:
        state, metrics = one(step, carry[0])
        return replicated(state), {
            name: log.at[step % length].set(metrics[name]) for name, log in carry[1].items()
        }

    logs = {name: jnp.zeros(length) for name in one.eval_shape(start, state)[1]}
    return replicated(jax.lax.fori_loop(start, stop, body, (state, logs)))


@jax.jit(static_argnums=(0, 1, 2, 3), donate_argnums=4)
def _advance_seeds(
    one_table: bool, method: Method, sizes: BatchSizes, augment: Augment, *arguments: Any
) -> tuple[State, Metrics]:
    """`_advance` for a stack of states, keys and blocks."""
    axes = 0, 0, Block(None if one_table else 0, 0, 0), None, None, None  # type: ignore[arg-type]
    return jax.vmap(partial(_advance, method, sizes, augment), axes)(*arguments)


class Program:
    """Compiles each function at its first use, and keeps count of the time that this takes."""

    def __init__(self, experiment: Experiment, setup: Setup, reference: Reference) -> None:
        method, self._steps = experiment.method, experiment.steps
        self._key, self._reference = jax.random.key(experiment.seed), reference
        self._init_arguments = jax.random.key_data(self._key), reference
        self.devices, self.one_table = Devices(experiment.devices), False
        self._step_key = self.devices.spread(jax.random.key_data(self._key))
        # Each function with its static arguments. Runs in one process share their compilations.
        self._init, self._finish = (_init, method, setup), (_finish, method)
        self._phases: dict[int, tuple[Any, ...]] = {
            math.ceil(start * self._steps): (_advance, phase, setup.batch, experiment.data.augment)
            for start, phase in sorted(method.phases().items())
        }
        self._compiled: dict[Any, Any] = {}
        self._compiling: list[float] = []  # Seconds. A stack shares its first program's list.
        # Tracing also refuses data that does not fit the networks, before anything compiles.
        self.abstract_state = _fresh.eval_shape(method, setup, *self._init_arguments)

    @property
    def compile_seconds(self) -> float:
        """So far."""
        return sum(self._compiling)

    def init(self) -> State:
        """The state at step 0. It is computed in the background, while the step is traced."""
        whitenings = []
        if kept.wanted(*self._init[1:]) and whitenings_in(self.abstract_state):
            whitenings = kept_whitenings(partial(_fresh, *self._init[1:]), *self._init_arguments)
        return self._call(self._init, whitenings, *self._init_arguments)

    def stacked(self, programs: Sequence["Program"], *, one_table: bool) -> "Program":
        """One that advances the states of all these programs, which differ only in their seed."""
        stack = copy.copy(self)
        stack.one_table = one_table  # Whether their blocks share a table.
        stack._step_key = jnp.stack([program._step_key for program in programs])
        stack._phases = {s: (_advance_seeds, one_table, *p[1:]) for s, p in self._phases.items()}
        stack._compiled = {}
        return stack

    def phase_end(self, step: int) -> int:
        """The first step after `step` that needs another compiled step, or the run's end."""
        return min((start for start in self._phases if start > step), default=self._steps)

    def advance(
        self, state: State, block: Block, start: int, stop: int
    ) -> tuple[State, dict[str, np.ndarray]]:
        """Run steps `start` to `stop` of one phase and block. Returns each step's metrics."""
        phase = self._phases[max(first for first in self._phases if first <= start)]
        bounds = map(np.int32, (start, stop, self._steps))
        with self.devices.sharing():
            state, logs = self._call(phase, state, self._step_key, block, *bounds)
        steps, logs = np.arange(start, stop), jax.device_get(logs)
        return state, {name: log.take(steps, axis=-1, mode="wrap") for name, log in logs.items()}

    def finish(self, state: State) -> tuple[State, list[str]]:
        """A copy of the state that is ready to use, and the names of any arrays not finite."""
        state, finite = self._call(self._finish, state, self._key, self._reference)
        paths = [path for path, _ in jax.tree.leaves_with_path(state)]
        broken = np.flatnonzero(~np.asarray(finite))
        return state, [jax.tree_util.keystr(paths[i], simple=True, separator=".") for i in broken]

    def _call(self, function: tuple[Any, ...], *arguments: Any) -> Any:
        if function not in self._compiled:
            began = time.perf_counter()
            release_freed_memory()
            jitted, *settings = function
            if stepping := function in self._phases.values():
                lowered = lower_step(jitted, settings, *arguments)
            else:
                lowered = jitted.lower(*settings, *arguments)
            self._compiled[function] = lowered.compile(COMPILER_OPTIONS)
            if stepping:
                jax.block_until_ready(arguments)  # So that `init` does not count as training.
            release_freed_memory()
            self._compiling.append(time.perf_counter() - began)
        return self._compiled[function](*arguments)
