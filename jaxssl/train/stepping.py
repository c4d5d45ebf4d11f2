"""Running the compiled step over the feed, many steps to a dispatch."""

import time

import numpy as np

from jaxssl.data.feeds import Feed
from jaxssl.methods.base import State
from jaxssl.train.program import Program

_DISPATCH_SECONDS = 0.5  # Long enough to hide the host, short enough for the bar and for Ctrl-C.


class Stepper:
    """Owns the state while it trains. The loop and the benchmark both step through this."""

    def __init__(self, program: Program, feed: Feed, state: State, step: int) -> None:
        self.state, self.step = state, step
        self.seconds = 0.0  # Spent on data and steps; compilation is not counted.
        self.latest_rate = 0.0  # Steps a second in the last dispatch.
        self._program, self._length, self._blocks = program, feed.length, feed.blocks(step)
        self._block, self._block_index = next(self._blocks), step // feed.length

    def dispatch(self, limit: int) -> dict[str, np.ndarray]:
        """Run one step or more, but not past step `limit`. Returns each step's metrics."""
        began = self._clock()
        if self.step // self._length > self._block_index:
            self._block, self._block_index = next(self._blocks), self._block_index + 1
        stop = min(
            limit,
            self._program.phase_end(self.step),
            (self._block_index + 1) * self._length,
            self.step + max(1, int(self.latest_rate * _DISPATCH_SECONDS)),
        )
        self.state, metrics = self._program.advance(self.state, self._block, self.step, stop)
        elapsed = self._clock() - began
        self.seconds += elapsed
        self.latest_rate, self.step = (stop - self.step) / elapsed, stop
        return metrics

    def _clock(self) -> float:
        """A clock that stands still during compilation."""
        return time.perf_counter() - self._program.compile_seconds
