"""What the PyTorch steps share: a module with its optimiser."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from jaxssl.methods import Adam

Terms = dict[str, Tensor]


class Player:
    """A module with its optimiser and, if it has a decay, its averaged weights."""

    def __init__(self, module: nn.Module, settings: Adam, decay: float | None) -> None:
        self.params, self.settings, self.decay = list(module.parameters()), settings, decay
        betas = settings.beta1, settings.beta2
        # Fused Adam takes gradients in their parameter's memory format; `backward` ensures that.
        self.adam = torch.optim.Adam(
            self.params, settings.rate, betas, weight_decay=settings.weight_decay, fused=True
        )
        self.averaged, self.count = [p.detach().clone() for p in self.params], 0

    def update(self, loss: Tensor, progress: float) -> None:
        self.adam.zero_grad()
        loss.backward()
        rate = self.settings.rate * ramp(1 - progress, 1 - self.settings.decay_from)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        self.count += 1
        if self.decay is not None:
            with torch.no_grad():
                rate = max(1 - self.decay, 10 / (self.count + 9))
                torch._foreach_lerp_(self.averaged, self.params, rate)


def ramp(progress: float, length: float) -> float:
    return min(progress / length, 1) if length else 1


@contextmanager
def frozen(*players: Player) -> Iterator[None]:
    """No weight gradients where only the input's is needed."""
    params = [p for player in players for p in player.params]
    for p in params:
        p.requires_grad_(False)
    yield
    for p in params:
        p.requires_grad_(True)
