"""The zero-shot networks: perceptrons on rows of features and the embeddings of classes."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxssl.nets.layers import Linear, Network

Embeddings = Float[Array, "classes embedding"]
SLOPE = 0.2  # Of every leaky ReLU here.


class FeatureGenerator(Network):
    """From noise and a class's embedding to features. The method applies the last ReLU."""

    hidden: int = 4096
    gain: float = 1.0
    """Multiplies the output. A small one starts it near zero, and moves it in smaller steps."""

    @nn.compact
    def __call__(
        self, z: Float[Array, "n latent"], y: Int[Array, " n"], embeddings: Embeddings, size: int
    ) -> Float[Array, "n size"]:
        width, embeddings = self.scaled(self.hidden), embeddings.astype(z.dtype)
        by_class = Linear(width, name="embedding")
        term = by_class(embeddings)[y] if len(embeddings) < len(y) else by_class(embeddings[y])
        x = nn.leaky_relu(Linear(width, bias=False, name="noise")(z) + term, SLOPE)
        return self.gain * Linear(size, name="head")(x).astype(jnp.float32)


class FeatureCritic(Network):
    """A score for features of a class. `methods.critic` has its gradient in closed form."""

    hidden: int = 4096

    @nn.compact
    def __call__(
        self, x: Float[Array, "n size"], embedding: Float[Array, "n embedding"]
    ) -> Float[Array, " n"]:
        width = self.scaled(self.hidden)
        term = Linear(width, name="embedding")(embedding.astype(x.dtype))
        x = nn.leaky_relu(Linear(width, bias=False, name="features")(x) + term, SLOPE)
        return Linear(1, bias=False, name="head")(x.astype(jnp.float32))[:, 0]


class Reconstructor(Network):
    """f-WGRAN's way back from features to their class's embedding."""

    hidden: int = 4096

    @nn.compact
    def __call__(self, x: Float[Array, "n features"], size: int) -> Float[Array, "n size"]:
        x = nn.leaky_relu(Linear(self.scaled(self.hidden), name="layer")(x), SLOPE)
        return Linear(size, name="head")(x).astype(jnp.float32)
