"""Running the compiled step over the feed, many steps to a dispatch."""

import time
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxssl.data.feeds import Block, Feed
from jaxssl.methods.base import State
from jaxssl.train.program import Program

_DISPATCH_SECONDS = 1.0  # Long enough to hide the host, short enough for the bar and for Ctrl-C.
Metrics = dict[str, np.ndarray]  # Each has a value for every step of a dispatch.


class Stepper:
    """Owns the state while it trains. The loop and the benchmark both step through this."""

    def __init__(self, program: Program, feed: Feed, state: State, step: int) -> None:
        self.step = step
        self.seconds = 0.0  # Spent on data and steps; compilation is not counted.
        self.latest_rate = 0.0  # Steps a second in the last dispatch.
        self._program, self._state = program, program.devices.spread(state)
        self._length, self._resident = feed.length, feed.kind == "resident"
        self._blocks, self._block_index = feed.blocks(step), step // feed.length
        self._block = program.devices.spread(self._next_block(whole=True))

    @property
    def state(self) -> State:
        """On one device. The next dispatch uses it up."""
        return self._program.devices.local(self._state)

    def states(self) -> list[State]:
        """That of each run."""
        return [self.state]

    def each(self, metrics: Metrics) -> list[Metrics]:
        """Each run's part of what `dispatch` returned."""
        return [metrics]

    def next_stop(self, limit: int) -> int:
        """Where a dispatch should end: within this phase and block, and not past `limit`."""
        return min(
            limit,
            self._program.phase_end(self.step),
            (self.step // self._length + 1) * self._length,
            self.step + max(1, int(self.latest_rate * _DISPATCH_SECONDS)),
        )

    def dispatch(self, limit: int) -> Metrics:
        """Run one step or more, but not past step `limit`. Returns each step's metrics."""
        return self.run_to(self.next_stop(limit))

    def run_to(self, stop: int) -> Metrics:
        """One dispatch, to a step that `next_stop` gave here or on another host."""
        began = self._clock()
        if self.step // self._length > self._block_index:
            new = self._program.devices.spread(self._next_block(whole=not self._resident))
            self._block = self._block._replace(picks=new.picks) if self._resident else new
            self._block_index += 1
        self._state, metrics = self._program.advance(self._state, self._block, self.step, stop)
        elapsed = self._clock() - began
        self.seconds += elapsed
        self.latest_rate, self.step = (stop - self.step) / elapsed, stop
        return metrics

    def _next_block(self, *, whole: bool) -> Block:
        """Unless `whole`, only the picks: a resident table is on the device already."""
        return _part(next(self._blocks), whole)

    def _clock(self) -> float:
        """A clock that stands still during compilation."""
        return time.perf_counter() - self._program.compile_seconds


class StackedStepper(Stepper):
    """Several seeds of one experiment in one program. Every array gains a first axis."""

    def __init__(
        self, program: Program, feeds: Sequence[Feed], states: Sequence[State], step: int
    ) -> None:
        self._others = [feed.blocks(step) for feed in feeds[1:]]
        self._one_table = program.one_table
        super().__init__(program, feeds[0], _stacked(states), step)

    def states(self) -> list[State]:
        return _unstacked(self.state, 1 + len(self._others))

    def each(self, metrics: Metrics) -> list[Metrics]:
        return _unstacked(metrics, 1 + len(self._others))

    def _next_block(self, *, whole: bool) -> Block:
        blocks = [_part(next(blocks), whole) for blocks in (self._blocks, *self._others)]
        if not self._one_table:
            return _stacked(blocks)
        return _stacked([b._replace(table=()) for b in blocks])._replace(table=blocks[0].table)


def _part(block: Block, whole: bool) -> Block:
    return block if whole else Block((), block.picks)


def _stacked(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


def _unstacked(tree: Any, count: int) -> list[Any]:
    return [jax.tree.map(lambda x, i=i: x[i], tree) for i in range(count)]
