"""Batches for the PyTorch step: resident uint8 data, augmented on the device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from bench.pytorch.nets import channels_last
from jaxssl.data.augment import Augment
from jaxssl.data.splits import Split
from jaxssl.types import UNLABELLED, BatchSizes


class Batches:
    """Draws the arguments of `Game.step`."""

    def __init__(
        self, train: Split, sizes: BatchSizes, augment: Augment, views: int, device: str
    ) -> None:
        self.x, self.y = (torch.tensor(array, device=device) for array in (train.x, train.y))
        self.labelled = (self.y != UNLABELLED).nonzero()[:, 0]
        self.sizes, self.settings, self.views, self.device = sizes, augment, views, device

    def draw(self) -> tuple[Tensor, ...]:
        picks = torch.randint(len(self.labelled), (self.sizes.labelled,), device=self.device)
        rows = torch.randint(len(self.x), (self.sizes.unlabelled,), device=self.device)
        labelled = self.labelled[picks]
        x, unlabelled = (self.x[r].permute(0, 3, 1, 2) / 255 for r in (labelled, rows))
        views = self.augment(unlabelled.repeat(self.views, 1, 1, 1)).unflatten(0, (self.views, -1))
        return x, self.augment(x), self.y[labelled], unlabelled, views

    def augment(self, x: Tensor) -> Tensor:
        settings, (n, _, height, width) = self.settings, x.shape

        def draw(limit: float, *shape: int) -> Tensor:
            return torch.empty(n, *shape, device=self.device).uniform_(-limit, limit)

        angle, slant = draw(math.radians(settings.rotate)), draw(settings.shear)
        cos, sin, sides = angle.cos(), angle.sin(), 1 + draw(settings.stretch, 1, 2)
        if settings.flip:
            sides[:, 0, 0] *= draw(1).sign()
        matrix = torch.stack([cos, cos * slant + sin, -sin, cos - sin * slant], 1).view(n, 2, 2)
        pixel = 2 / max(height, width)
        theta = torch.cat([matrix * sides, draw(settings.shift * pixel, 2, 1)], dim=2)
        grid = functional.affine_grid(theta, list(x.shape), align_corners=False)
        if settings.elastic:
            knots = draw(settings.elastic * pixel, 2, 4, 4)
            grid += functional.interpolate(knots, (height, width), mode="bicubic").movedim(1, 3)
        mode = "bilinear" if settings.warps else "nearest"
        border = "reflection" if settings.border == "mirror" else "zeros"
        return channels_last(functional.grid_sample(x, grid, mode, border, align_corners=False))
