"""The two feeds. Both deliver the same batches, as a function of the seed and the step alone.

The host picks rows for a block of steps at a time. The resident feed sends their positions in a
table that stays on the device; the streaming feed sends a table of just those rows. Either way,
the compiled step gathers, scales and augments.
"""

import itertools
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Int

from jaxssl import ops
from jaxssl.data.augment import Augment
from jaxssl.data.splits import Rows, Split
from jaxssl.data.tensorflow import import_tensorflow
from jaxssl.errors import UserError
from jaxssl.types import UNLABELLED, Batch, Described, Examples, Key, Stream

_MOST_STEPS, _MOST_BYTES = 128, 32 * 2**20  # Of one block.
_MOST_REPEATS = 100  # Of one example in the balanced pool.


class Picks(NamedTuple):
    """One stream's examples for a block of steps. Each array is (steps, batch)."""

    position: ArrayLike  # In the block's table.
    y: ArrayLike
    row: ArrayLike  # In the training set.


class Block(NamedTuple):
    """The data of several consecutive steps."""

    table: Any  # Of examples.
    picks: dict[str, Picks]
    labels: Any = ()  # Of the table's rows, if it is the whole training set.


def to_float(x: ArrayLike) -> Array:
    """Pixels to [0, 1]. Features are float32 already."""
    x = jnp.asarray(x)
    return x.astype(jnp.float32) / 255 if x.dtype == jnp.uint8 else x


def take_batch(
    key: Key,
    block: Block,
    offset: Int[Array, ""],
    state: Any = None,
    *,
    streams: dict[str, Stream],
    augment: Augment,
) -> Batch:
    """The batch of one step of the block. Runs on the device."""
    batch = {}
    for i, (name, stream) in enumerate(streams.items()):
        augment_key, choice_key = (jax.random.fold_in(key, j) for j in (i, len(streams) + i))
        if callable(stream.pool):
            position, y = stream.pool(choice_key, state, jnp.asarray(block.labels), stream.size)
            row = position
        else:
            position, y, row = (jnp.asarray(column)[offset] for column in block.picks[name])
        x = to_float(jnp.asarray(block.table)[ops.split_batch(position)])
        copies = ops.split_batch(jnp.concatenate([x] * stream.views)) if stream.views else None
        views = x[:0] if copies is None else augment(augment_key, copies)
        batch[name] = Examples(x, views.reshape(stream.views, *x.shape), y, row)
    return batch


class Reference(NamedTuple):
    """Training examples for a method's `init` and `finish`, kept compact until they are used."""

    x: ArrayLike
    y: ArrayLike
    row: ArrayLike
    embeddings: Any = None

    def examples(self) -> Any:
        """Scaled, with one view that is not augmented. With embeddings, they are `Described`."""
        x = to_float(self.x)
        examples = Examples(x, x[None], jnp.asarray(self.y), jnp.asarray(self.row))
        return examples if self.embeddings is None else Described(*examples, self.embeddings)


class Shuffle:
    """An endless sequence of a pool's rows, shuffled anew for each pass."""

    def __init__(self, pool: np.ndarray, seed: int, name: str) -> None:
        self._size = len(pool)
        entropy = seed, zlib.crc32(name.encode())
        self._epoch = lru_cache(2)(lambda i: np.random.default_rng([*entropy, i]).permutation(pool))

    def rows(self, start: int, count: int) -> np.ndarray:
        """`count` rows from place `start` of the sequence on."""
        first, skip = divmod(start, self._size)
        epochs = range(first, (start + count - 1) // self._size + 1)
        return np.concatenate([self._epoch(i) for i in epochs])[skip : skip + count]


class Feed:
    """Blocks of `length` steps, the first of which starts at step 0."""

    def __init__(self, train: Split, streams: dict[str, Stream], seed: int, kind: str) -> None:
        self._train, self._seed = train, seed
        self._streams = {name: s for name, s in streams.items() if not callable(s.pool)}
        everything = np.arange(len(train.y), dtype=np.int32)
        labelled = everything[train.y != UNLABELLED]
        counts = np.bincount(train.y[labelled])
        repeats = np.minimum(counts.max() / counts[train.y[labelled]], _MOST_REPEATS).round()
        balanced = labelled.repeat(repeats.astype(int))
        self._pools = {"all": everything, "labelled": labelled, "balanced": balanced}
        self._shuffles = {
            name: Shuffle(self._pools[str(s.pool)], seed, name) for name, s in self._streams.items()
        }
        step_bytes = train.x[0].nbytes * sum(stream.size for stream in streams.values())
        self.length = max(1, min(_MOST_STEPS, _MOST_BYTES // step_bytes))
        self.kind = kind if kind != "auto" else "resident" if _fits(train.x) else "stream"
        if self.kind == "stream" and self._streams != streams:
            raise UserError(
                "this method picks examples inside its step, so the data must stay on the device.\n"
                f"Pass --data.feed resident. If its {train.x.nbytes / 1e9:.2g} GB do not fit "
                "there, use less data or another method."
            )
        if self.kind == "stream":
            import_tensorflow()

    def reference(self, size: int, embeddings: np.ndarray | None = None) -> Reference:
        """A fixed random sample of the training set; with embeddings, of its labelled part."""
        pool = self._pools["all" if embeddings is None else "labelled"]
        rows = Shuffle(pool, self._seed, "reference").rows(0, min(size, len(pool)))
        return Reference(self._train.x[rows], self._train.y[rows], rows, embeddings)

    def blocks(self, start: int) -> Iterator[Block]:
        """The block that holds step `start`, and all after it, on the host."""
        rows = map(self._rows, itertools.count(start // self.length))
        return self._resident(rows) if self.kind == "resident" else self._streamed(rows)

    def _rows(self, block: int) -> dict[str, np.ndarray]:
        counts = {name: self.length * stream.size for name, stream in self._streams.items()}
        return {
            name: self._shuffles[name].rows(block * count, count).reshape(self.length, -1)
            for name, count in counts.items()
        }

    def _resident(self, blocks: Iterator[dict[str, np.ndarray]]) -> Iterator[Block]:
        table = self._train.x[:]
        for rows in blocks:
            picks = {name: Picks(r, self._train.y[r], r) for name, r in rows.items()}
            yield Block(table, picks, self._train.y)

    def _gathered(self, rows: dict[str, np.ndarray]) -> Block:
        picks, used = {}, 0
        for name, r in rows.items():
            position = np.arange(used, used + r.size, dtype=np.int32).reshape(r.shape)
            picks[name], used = Picks(position, self._train.y[r], r), used + r.size
        return Block(self._train.x[np.concatenate([r.ravel() for r in rows.values()])], picks)

    def _streamed(self, blocks: Iterator[dict[str, np.ndarray]]) -> Iterator[Block]:
        tf = import_tensorflow()
        signature = jax.tree.map(
            lambda x: tf.TensorSpec(x.shape, x.dtype), self._gathered(self._rows(0))
        )
        pipeline = tf.data.Dataset.from_generator(
            lambda: map(self._gathered, blocks), output_signature=signature
        )
        return pipeline.prefetch(2).as_numpy_iterator()


def _fits(x: Rows) -> bool:
    """Whether `x` is in memory and takes under a quarter of the device's memory."""
    memory = jax.local_devices()[0].memory_stats() or {}
    return isinstance(x, np.ndarray) and x.nbytes < memory.get("bytes_limit", np.inf) / 4
