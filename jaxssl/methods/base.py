"""What the loop asks of a method."""

from typing import Any, Protocol, runtime_checkable

from jaxtyping import Array, Float, Int

from jaxssl.types import Batch, BatchSizes, Examples, Key, Metrics, Setup, Stream

State = Any  # One pytree of arrays: every player, optimiser, average and table.


@runtime_checkable
class Method(Protocol):
    """A frozen dataclass of hyperparameters whose functions are pure.

    Arrays live in the state. `jit`, data, keys and files belong to the loop.
    """

    def name(self) -> str:
        """What summary.json calls it."""

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        """The batches that `step` needs, by the names under which it gets them."""

    def reference_size(self) -> int:
        """At most how many training examples `init` and `finish` get."""

    def phases(self) -> "dict[float, Method]":
        """The variant whose `step` runs from each fraction of the run on. Each compiles apart."""

    def init(self, key: Key, setup: Setup, reference: Examples) -> State:
        """The state before the first step."""

    def step(
        self, key: Key, state: State, batch: Batch, progress: Float[Array, ""]
    ) -> tuple[State, Metrics]:
        """One update of every player, `progress` of the way through the run."""

    def finish(self, key: Key, state: State, reference: Examples) -> State:
        """Make the state ready to predict and sample. It runs before every save.

        It may change only what `step` does not read, so that saving leaves a run unchanged.
        """

    def predict(self, state: State, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        """Class probabilities. Each row depends on its own example alone."""


@runtime_checkable
class Generative(Protocol):
    """What a method with a class-conditional generator adds."""

    def sample(self, key: Key, state: State, labels: Int[Array, " n"]) -> Float[Array, "n ..."]:
        """One example per label. The noise depends on the key and the position alone."""
