"""Random geometric augmentation, run on the device inside the compiled step."""

import math
from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float

from jaxssl import ops
from jaxssl.errors import require_range
from jaxssl.types import Key

Images = Float[Array, "n height width channels"]
_KNOTS = 4  # An elastic warp moves a grid of this many points a side.


@dataclass(frozen=True, kw_only=True)
class Augment:
    """Each amount is the largest of a uniform draw. Without a warp, pixels are moved exactly."""

    shift: float = 0.0
    """In pixels."""
    flip: bool = False
    """Mirror half of the images. Never for digits."""
    rotate: float = 0.0
    """In degrees."""
    stretch: float = 0.0
    """Relative change of each side."""
    shear: float = 0.0
    """Slant, in columns per row."""
    elastic: float = 0.0
    """Smooth local displacement, in pixels."""
    border: Literal["mirror", "constant"] = "mirror"
    """What lies outside the image: its reflection, or black."""

    def __post_init__(self) -> None:
        require_range(self, "shift", "rotate", "shear", "elastic", low=0)
        require_range(self, "stretch", low=0, high=1)

    @property
    def active(self) -> bool:
        """Whether it changes anything."""
        return self != Augment(border=self.border)

    @property
    def warps(self) -> bool:
        """Whether it interpolates between pixels."""
        return bool(self.rotate or self.stretch or self.shear or self.elastic or self.shift % 1)

    def __call__(self, key: Key, x: Images) -> Images:
        if not self.active:
            return x
        n, height, width, _ = x.shape
        noise = ops.Noise(key)

        def draw(limit: float) -> Array:
            return ops.seal(noise.uniform((n, 1, 1), -limit, limit))

        centre = (height - 1) / 2, (width - 1) / 2
        rows = np.arange(height, dtype=np.float32)[:, None] - centre[0] + jnp.zeros((n, 1, width))
        columns = np.arange(width, dtype=np.float32) - centre[1] + jnp.zeros((n, height, 1))
        if self.flip:
            columns *= jnp.sign(draw(1))
        if self.warps:
            rows, columns = rows * (1 + draw(self.stretch)), columns * (1 + draw(self.stretch))
            columns += rows * draw(self.shear)
            angle = draw(math.radians(self.rotate))
            cos, sin = ops.seal(jnp.cos(angle)), ops.seal(jnp.sin(angle))
            rows, columns = cos * rows - sin * columns, sin * rows + cos * columns
        where = jnp.stack([rows + centre[0], columns + centre[1]], axis=1)
        if self.elastic:
            knots = noise.uniform((n, 2, _KNOTS, _KNOTS), -self.elastic, self.elastic)
            where += jax.image.resize(knots, where.shape, "cubic")
        # Whole shifts come from rounding; the extra half makes the largest as likely as the rest.
        reach = self.shift if self.warps else self.shift + 0.499
        where += ops.seal(noise.uniform((n, 2, 1, 1), -reach, reach))

        def read(plane: Array, where: Array) -> Array:
            return map_coordinates(plane, list(where), order=int(self.warps), mode=self.border)

        return ops.seal(jax.vmap(jax.vmap(read, (2, None), 2))(ops.seal(x), ops.seal(where)))
