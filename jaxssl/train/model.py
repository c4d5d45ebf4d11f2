"""A trained model: predictions and samples from a method and its state."""

from collections.abc import Iterable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from jaxssl.config.stored import from_json
from jaxssl.data.dataset import Description
from jaxssl.data.feeds import Reference, to_float
from jaxssl.errors import UserError
from jaxssl.methods.base import Generative, Method, State
from jaxssl.train.checkpoints import Checkpoints
from jaxssl.train.folder import read_config

_BATCH_VALUES, _LARGEST_BATCH = 2**18, 1024


@jax.jit(static_argnums=0)
def _predict(method: Method, state: State, x: jax.Array) -> jax.Array:
    return method.predict(state, to_float(x))


@jax.jit(static_argnums=0)
def _sample_rows(method: Generative, state: State, key: jax.Array, labels: jax.Array) -> jax.Array:
    return jax.lax.map(lambda row: method.sample(key, state, row), labels)


class Model:
    """What training leaves."""

    def __init__(self, method: Method, state: State, description: Description) -> None:
        self.method, self.state, self.description = method, state, description

    def probabilities(self, x: np.ndarray, batch_size: int | None = None) -> np.ndarray:
        """For uint8 images or float32 features; a column for each of `description.classes`."""
        shape, pixel_range = self.description.shape, self.description.pixel_range
        dtype = np.dtype(np.uint8 if pixel_range else np.float32)
        if x.shape[1:] != shape or x.dtype != dtype or not len(x):
            raise UserError(
                f"the model takes {dtype} examples of shape {shape}, "
                f"but got a {x.dtype} array of shape {x.shape}."
            )
        size = batch_size or max(1, min(_LARGEST_BATCH, _BATCH_VALUES // x[0].size))
        # The last batch is filled up by wrapping round, so that one compilation serves all.
        batches = (x.take(range(i, i + size), axis=0, mode="wrap") for i in range(0, len(x), size))
        outputs = [_predict(self.method, self.state, batch) for batch in batches]
        return np.concatenate(outputs)[: len(x)]

    def samples(self, per_class: int, seed: int = 0) -> np.ndarray:
        """(classes, per_class, ...), with pixels in [0, 1]. A column shares its noise vector."""
        if not isinstance(self.method, Generative):
            raise UserError(f"{self.method.name()} has no class-conditional generator to sample.")
        labels = np.arange(len(self.description.classes))[:, None].repeat(per_class, axis=1)
        return np.asarray(_sample_rows(self.method, self.state, jax.random.key(seed), labels))


def load_model(workdir: str | Path, own_types: Iterable[type] = ()) -> Model:
    """The newest checkpoint of a run. It needs neither the data nor the config file."""
    stored, checkpoints = read_config(Path(workdir)), Checkpoints(Path(workdir))
    description = from_json(stored.pop("dataset"))
    experiment = from_json(stored, own_types)
    if not checkpoints.steps():
        raise UserError(f"{workdir} has no checkpoint yet.\nTrain it first.")

    def init() -> State:
        x, y = jnp.zeros((2, *description.shape)), jnp.zeros(2, jnp.int32)
        setup = experiment.setup(description)
        return experiment.method.init(jax.random.key(0), setup, Reference(x, y, y).examples())

    state, _ = checkpoints.restore(checkpoints.steps()[-1], jax.eval_shape(init))
    return Model(experiment.method, state, description)
