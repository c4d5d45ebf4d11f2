"""The values that pass between data, methods and the loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
from jaxtyping import Array, Float, Int

from jaxssl.errors import require_range

Key = jax.Array
Metrics = dict[str, jax.Array]
UNLABELLED = -1


@dataclass(frozen=True, kw_only=True)
class BatchSizes:
    """Examples in one step."""

    labelled: int = 32
    unlabelled: int = 128
    generated: int = 100

    def __post_init__(self) -> None:
        require_range(self, "labelled", "unlabelled", "generated", low=2)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a method must know of its run when it is compiled."""

    shape: tuple[int, ...]  # Of one example: (height, width, channels) or (features,).
    num_classes: int
    num_examples: int  # In the training set, for tables with a row per example.
    batch: BatchSizes
    dtype: str = "float32"  # Of activations. Weights, statistics and losses stay float32.
    unseen: tuple[int, ...] = ()  # In zero-shot data, the classes that have no examples.


# Picks a batch inside the step: (key, state, every example's label, size) -> (rows, labels).
Chooser = Callable[[Key, Any, Int[Array, " examples"], int], tuple[Array, Array]]


class Stream(NamedTuple):
    """A batch that a method wants at every step. Each named pool gets a shuffle of its own.

    "balanced" is "labelled" with the rarer classes repeated.
    """

    pool: Literal["labelled", "balanced", "all"] | Chooser
    size: int
    views: int = 1  # Independent augmentations of each example.


class Examples(NamedTuple):
    """Training examples. Pixels lie in [0, 1]."""

    x: Float[Array, "n ..."]
    views: Float[Array, "views n ..."]  # Augmented.
    y: Int[Array, " n"]  # UNLABELLED wherever the label draw hid the label.
    row: Int[Array, " n"]  # Position in the training set, for per-example tables.


class Described(NamedTuple):
    """The reference of zero-shot data: labelled `Examples`, and what describes each class."""

    x: Float[Array, "n ..."]
    views: Float[Array, "views n ..."]
    y: Int[Array, " n"]
    row: Int[Array, " n"]
    embeddings: Float[Array, "classes size"]


class Embedded(NamedTuple):
    """A trained classifier's output."""

    probabilities: Float[Array, "n classes"]
    features: Float[Array, "n features"]


Batch = dict[str, Examples]
