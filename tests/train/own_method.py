"""A config file that defines its own method: softmax regression, with faults on request."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Data
from jaxssl.losses.classification import cross_entropy
from jaxssl.methods import Adam
from jaxssl.types import Stream


@dataclass(frozen=True, kw_only=True)
class Softmax:
    optimiser: Adam = Adam(rate=0.01)
    nan_loss_at: int = 0
    nan_weights_at: int = 0

    def name(self):
        return "softmax"

    def streams(self, sizes):
        return {"labelled": Stream("labelled", sizes.labelled)}

    def reference_size(self):
        return 1

    def phases(self):
        return {0.0: self}

    def init(self, key, setup, reference):
        return self.optimiser.init(jax.random.normal(key, (*setup.shape, setup.num_classes)))

    def step(self, key, state, batch, progress):
        x, _, y, _ = batch["labelled"]
        x += 0.1 * jax.random.normal(key, x.shape)
        loss, gradient = jax.value_and_grad(
            lambda w: cross_entropy(jnp.tensordot(x, w, 3), y).mean()
        )(state.params)
        step = state.optimiser.count + 1
        gradient = jnp.where(step == self.nan_weights_at, jnp.nan, gradient)
        metrics = {"c/labelled": jnp.where(step == self.nan_loss_at, jnp.nan, loss)}
        return self.optimiser.update(state, gradient, progress), metrics

    def finish(self, key, state, reference):
        return state

    def predict(self, state, x):
        return jax.nn.softmax(jnp.tensordot(x, state.params, 3))


def build():
    return Experiment(method=Softmax(), data=Data(source="digits"), steps=100, log_every=10)
