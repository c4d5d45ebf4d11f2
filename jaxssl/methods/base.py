"""What the loop asks of a method."""

from typing import Any, Literal, Protocol, runtime_checkable

from jaxtyping import Array, Float, Int

from jaxssl.types import Batch, BatchSizes, Embedded, Examples, Key, Metrics, Setup, Stream

State = Any  # One pytree of arrays: every player, optimiser, average and table.
GeneratorKind = Literal["conditional", "unconditional"] | None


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
    """What a method with a generator adds."""

    @property
    def latent_size(self) -> int:
        """The length of z, whose entries are uniform in (-1, 1)."""

    def generator_kind(self) -> GeneratorKind:
        """Whether `sample` heeds its labels. None if these settings train no generator."""

    def sample(
        self, state: State, z: Float[Array, "n latent"], labels: Int[Array, " n"]
    ) -> Float[Array, "n ..."]:
        """One example for each row of noise."""


@runtime_checkable
class Embedding(Protocol):
    """What a method adds to have its features drawn, and unusual examples flagged."""

    def embed(self, state: State, x: Float[Array, "n ..."]) -> Embedded:
        """What `predict` gives and the classifier's last hidden layer, from one pass."""


def generator_kind(method: Method) -> GeneratorKind:
    """The kind of any method's generator."""
    return method.generator_kind() if isinstance(method, Generative) else None
