"""A trained model: predictions and samples from a method and its state."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxssl.config.experiment import Experiment
from jaxssl.config.stored import from_json
from jaxssl.data.dataset import Description
from jaxssl.data.feeds import Reference, to_float
from jaxssl.data.splits import Rows, Split
from jaxssl.data.tasks import score
from jaxssl.errors import UserError
from jaxssl.methods.base import Embedding, Generative, Method, State, generator_kind
from jaxssl.methods.generation import latent
from jaxssl.train.checkpoints import Checkpoints
from jaxssl.train.folder import find_run, read_config
from jaxssl.types import Embedded

_BATCH_VALUES, _LARGEST_BATCH = 2**18, 1024


@jax.jit(static_argnums=(0, 1))
def _apply(method: Method, function: str, state: State, *rows: jax.Array) -> Any:
    return getattr(method, function)(state, *map(to_float, rows))


class Model:
    """What training leaves."""

    def __init__(self, method: Method, state: State, description: Description) -> None:
        self.method, self.state, self.description = method, state, description

    def probabilities(self, x: Rows, batch_size: int | None = None) -> np.ndarray:
        """For uint8 images or float32 features; a column for each of `description.classes`."""
        return self._in_batches("predict", self._checked(x), size=batch_size)

    def scores(self, split: Split, *, on: str = "test") -> dict[str, float]:
        """Those of the data's task, on labelled examples."""
        return score(self.probabilities(split.x), split.y, self.description.unseen, on=on)

    def embed(self, x: Rows) -> Embedded:
        """The probabilities, and the classifier's last hidden layer."""
        if not isinstance(self.method, Embedding):
            raise UserError(f"{self.method.name()} does not give out its features.")
        return self._in_batches("embed", self._checked(x))

    def noise(self, count: int, seed: int = 0) -> np.ndarray:
        """Rows of noise for `generate`."""
        return np.asarray(latent(jax.random.key(seed), count, self._generative().latent_size))

    def generate(self, z: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """An example for each row of noise and class index, with pixels in [0, 1]."""
        self._generative()
        x = self._in_batches("sample", z.astype(np.float32), labels.astype(np.int32))
        return self.description.unscaled(x)

    def samples(self, per_class: int, seed: int = 0, *, interpolate: bool = False) -> np.ndarray:
        """(classes, per_class, ...), with pixels in [0, 1]. A column shares its noise vector.

        An unconditional generator gets other noise in each row. With `interpolate`, a row's noise
        runs in a straight line from its first column to its last.
        """
        count = len(self.description.classes)
        shared = generator_kind(self.method) == "conditional"
        z = self.noise(per_class * (1 if shared else count), seed)
        z = np.broadcast_to(z.reshape(-1, per_class, z.shape[1]), (count, per_class, z.shape[1]))
        if interpolate:
            z = np.linspace(z[:, 0], z[:, -1], per_class, axis=1)
        x = self.generate(z.reshape(count * per_class, -1), np.arange(count).repeat(per_class))
        return x.reshape(count, per_class, *x.shape[1:])

    def _generative(self) -> Generative:
        if not (isinstance(self.method, Generative) and self.method.generator_kind()):
            raise UserError(
                f"this run of {self.method.name()} trained no generator, so it cannot sample.\n"
                "Train a config that has one, such as mnist_etgan."
            )
        return self.method

    def _checked(self, x: Rows) -> Rows:
        shape = self.description.shape
        dtype = np.dtype(np.uint8 if len(shape) == 3 else np.float32)
        if x.shape[1:] != shape or x.dtype != dtype or not len(x):
            raise UserError(
                f"the model takes {dtype} examples of shape {shape}, "
                f"but got a {x.dtype} array of shape {x.shape}."
            )
        return self.description.scaled(x)

    def _in_batches(self, function: str, *rows: Rows, size: int | None = None) -> Any:
        count, values = len(rows[0]), math.prod(self.description.shape)
        size = size or max(1, min(_LARGEST_BATCH, _BATCH_VALUES // values))
        outputs = []
        for start in range(0, count, size):
            # The last batch is filled up by wrapping round, so that one compilation serves all.
            batch = [x[np.arange(start, start + size) % count] for x in rows]
            outputs.append(_apply(self.method, function, self.state, *batch))
            jax.block_until_ready(outputs[-2:-1])  # Read one batch ahead, not all of them.
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *outputs)


def stored_experiment(run: Path, own_types: Iterable[type] = ()) -> tuple[Experiment, Description]:
    """What a run's config.json says."""
    stored = read_config(run)
    description = from_json(stored.pop("dataset"))
    return from_json(stored, own_types), description


def load_model(
    workdir: str | Path, own_types: Iterable[type] = (), step: int | None = None
) -> Model:
    """A run at `step`, or its newest checkpoint. It needs neither the data nor the config file."""
    run = find_run(Path(workdir))
    (experiment, description), checkpoints = stored_experiment(run, own_types), Checkpoints(run)
    if not checkpoints.steps():
        raise UserError(f"{workdir} has no checkpoint yet.\nTrain it first.")
    abstract = abstract_state(experiment, description)
    state, _ = checkpoints.restore(step or checkpoints.steps()[-1], abstract)
    return Model(experiment.method, state, description)


def abstract_state(experiment: Experiment, description: Description) -> State:
    """The shapes of a run's state, without its data."""

    def init() -> State:
        x, y = jnp.zeros((2, *description.shape)), jnp.zeros(2, jnp.int32)
        setup = experiment.setup(description)
        size = description.embedding_size
        reference = Reference(x, y, y, jnp.zeros((setup.num_classes, size)) if size else None)
        return experiment.method.init(jax.random.key(0), setup, reference.examples())

    return jax.eval_shape(init)
