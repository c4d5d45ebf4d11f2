"""Weight-normalised discriminators of (example, label) pairs. Each returns one float32 logit."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl import ops
from jaxssl.errors import require_range
from jaxssl.nets.layers import Linear, Network, OneHot, global_mean, require_images, to_maps
from jaxssl.types import Key


def _head(hidden: Array, labels: OneHot) -> Float[Array, " n"]:
    return Linear(1, weight_norm=True, name="head")(hidden.astype(jnp.float32), labels)[:, 0]


class MlpDiscriminator(Network):
    """A perceptron with Gaussian noise on its input and after every hidden layer."""

    hidden: tuple[int, ...] = (1000, 500, 250, 250, 250)
    input_noise: float = 0.3
    hidden_noise: float = 0.5
    learn_gain: bool = False
    """Whether hidden layers may rescale. If so, they can outgrow the noise and overpower G."""

    def __post_init__(self) -> None:
        require_range(self, "input_noise", "hidden_noise", low=0)
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, labels: OneHot, key: Key | None) -> Float[Array, " n"]:
        return _head(self.trunk(x, labels, key)[1], labels)

    @nn.nowrap
    def trunk(
        self, x: Array, labels: OneHot | None, key: Key | None, gains: tuple[float, float] = (1, 1)
    ) -> tuple[Array, Array]:
        """The last hidden layer, before and after its noise. `gains`: first layer, and others."""
        noise = ops.Noise(key)
        hidden = x = noise.gaussian(x.reshape(x.shape[0], -1), self.input_noise)
        for i, features in enumerate(self.hidden):
            size = self.scaled(features)
            layer = Linear(size, weight_norm=True, learn_gain=self.learn_gain, name=f"layer{i}")
            hidden = nn.relu(gains[i > 0] * layer(x, labels))
            x = noise.gaussian(hidden, self.hidden_noise)
        return hidden, x


class ConvDiscriminator(Network):
    """Stages of two 3x3 convolutions, the second with stride 2; then two unpadded ones."""

    stages: tuple[int, ...] = (32, 64)
    """Channels of each stage."""
    top: int = 128
    """Channels of the two unpadded layers."""
    dropout: float = 0.2

    def __post_init__(self) -> None:
        require_range(self, "dropout", low=0, high=1)
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, labels: OneHot, key: Key | None) -> Float[Array, " n"]:
        require_images(self, x.shape[1:])
        noise = ops.Noise(key)
        x = noise.dropout(to_maps(2 * x - 1), self.dropout)
        for i, (channels, stride, padding) in enumerate(self.layers()):
            layer = Linear(channels, 3, stride, padding, weight_norm=True, name=f"layer{i}")
            x = nn.leaky_relu(layer(x, labels), 0.2)
            x = noise.dropout(x, self.dropout if stride == 2 else 0)
        return _head(global_mean(x), labels)

    @nn.nowrap
    def layers(self) -> list[tuple[int, int, ops.Padding]]:
        """Channels, stride and padding of each convolution."""
        return [
            *((self.scaled(c), stride, "SAME") for c in self.stages for stride in (1, 2)),
            *((self.scaled(self.top), 1, "VALID") for _ in range(2)),
        ]
