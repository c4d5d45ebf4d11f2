"""Weight-normalised discriminators of (example, label) pairs. Each returns one float32 logit."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxssl import ops
from jaxssl.errors import require_range
from jaxssl.nets.layers import Linear, OneHot, global_mean, require_images, scaled, to_maps
from jaxssl.types import Key


def _head(hidden: Array, labels: OneHot) -> Float[Array, " n"]:
    return Linear(1, weight_norm=True, name="head")(hidden.astype(jnp.float32), labels)[:, 0]


class MlpDiscriminator(nn.Module):
    """A perceptron with Gaussian noise on its input and after every hidden layer."""

    hidden: tuple[int, ...] = (1000, 500, 250, 250, 250)
    width: float = 1.0
    """Multiplies every hidden layer's size."""
    input_noise: float = 0.3
    hidden_noise: float = 0.5
    learn_gain: bool = False
    """Whether hidden layers may rescale. If so, they can outgrow the noise and overpower G."""

    def __post_init__(self) -> None:
        require_range(self, "width", low=0.001)
        require_range(self, "input_noise", "hidden_noise", low=0)
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, labels: OneHot, key: Key | None) -> Float[Array, " n"]:
        noise = ops.Noise(key)
        x = noise.gaussian(x.reshape(len(x), -1), self.input_noise)
        for i, features in enumerate(self.hidden):
            size = scaled(features, self.width)
            layer = Linear(size, weight_norm=True, learn_gain=self.learn_gain, name=f"layer{i}")
            x = noise.gaussian(nn.relu(layer(x, labels)), self.hidden_noise)
        return _head(x, labels)


class ConvDiscriminator(nn.Module):
    """Stages of two 3x3 convolutions, the second with stride 2; then two unpadded ones."""

    stages: tuple[int, ...] = (32, 64)
    """Channels of each stage."""
    top: int = 128
    """Channels of the two unpadded layers."""
    width: float = 1.0
    """Multiplies every channel count."""
    dropout: float = 0.2

    def __post_init__(self) -> None:
        require_range(self, "width", low=0.001)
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
            *((scaled(c, self.width), stride, "SAME") for c in self.stages for stride in (1, 2)),
            *((scaled(self.top, self.width), 1, "VALID") for _ in range(2)),
        ]
