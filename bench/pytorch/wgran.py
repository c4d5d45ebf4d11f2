"""The zero-shot step in PyTorch, with the penalty's gradient from autograd.

`Game` is the papers' algorithm as PyTorch code usually has it, with fused Adam and one pass for
real and fake rows. `SharingGame` adds those of jaxssl's savings that autograd allows: one generator
pass for all the critic's batches, and an embedding's term computed apart and reused.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.pytorch.players import Player, Terms, frozen
from jaxssl.data.splits import Split
from jaxssl.methods import Wgran
from jaxssl.methods.wgran import State
from jaxssl.nets.features import SLOPE
from jaxssl.types import BatchSizes


def _linear(params: dict[str, Any]) -> nn.Linear:
    layer = nn.Linear(*params["kernel"].shape, bias="bias" in params)
    weights = {"weight": params["kernel"].T} | (
        {"bias": params["bias"]} if "bias" in params else {}
    )
    layer.load_state_dict({name: torch.tensor(np.array(w)) for name, w in weights.items()})
    return layer


class Perceptron(nn.Module):
    """One hidden layer, on its input joined to any condition: the class's embedding."""

    def __init__(self, params: dict[str, Any], first: str) -> None:
        super().__init__()
        layers = [params[name] for name in (first, "embedding") if name in params]
        kernel = np.concatenate([layer["kernel"] for layer in layers])
        self.first, self.head = _linear(layers[-1] | {"kernel": kernel}), _linear(params["head"])

    def condition(self, embeddings: Tensor, y: Tensor) -> Tensor:
        return embeddings[y]

    def hidden(self, x: Tensor, condition: Tensor) -> Tensor:
        return self.first(torch.cat([x, condition.expand(*x.shape[:-1], -1)], dim=-1))

    def forward(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        hidden = self.first(x) if condition is None else self.hidden(x, condition)
        return self.head(functional.leaky_relu(hidden, SLOPE)).float()


class SharingPerceptron(Perceptron):
    """Its condition is the embedding's term, computed once for each class if that is less."""

    def __init__(self, params: dict[str, Any], first: str) -> None:
        super().__init__({name: params[name] for name in (first, "head")}, first)
        self.embedding = _linear(params["embedding"])

    def condition(self, embeddings: Tensor, y: Tensor) -> Tensor:
        by_class = len(embeddings) < len(y)
        return self.embedding(embeddings)[y] if by_class else self.embedding(embeddings[y])

    def hidden(self, x: Tensor, condition: Tensor) -> Tensor:
        return self.first(x) + condition


class Batches:
    """Draws the arguments of `Game.step` from resident features."""

    def __init__(self, train: Split, sizes: BatchSizes, updates: int, device: str) -> None:
        self.x, self.y = (torch.tensor(array, device=device) for array in (train.x, train.y))
        self.shape, self.device = (updates, sizes.labelled), device

    def draw(self) -> tuple[Tensor, ...]:
        rows = torch.randint(len(self.x), self.shape, device=self.device)
        return self.x[rows], self.y[rows].long()


class Game:
    """The players, from the weights of a jaxssl state."""

    conditioned = Perceptron

    def __init__(
        self, method: Wgran, state: State, device: str, *, bfloat16: bool, compiled: bool
    ) -> None:
        self.method, self.device, self.count = method, device, state.setup.batch.generated
        self.autocast = torch.autocast(device, torch.bfloat16, bfloat16, cache_enabled=False)
        self.embeddings, self.centre, self.floor = (
            torch.tensor(np.array(x), device=device)
            for x in (state.embeddings, state.centre, state.floor)
        )
        centred = self.embeddings - self.embeddings.mean(0)
        self.targets = centred / centred.std(correction=0)
        self.g = self.conditioned(state.generator.params, "noise").to(device)
        self.d = self.conditioned(state.critic.params, "features").to(device)
        self.generator = Player(self.g, method.optimiser, method.average_decay or None)
        self.critic, self.others = Player(self.d, method.optimiser, None), []
        if state.reconstructor:
            self.r = Perceptron(state.reconstructor.params, "layer").to(device)
            self.others.append(Player(self.r, method.optimiser, None))
        if state.frozen:
            self.classifier = _linear(state.frozen._asdict()).to(device).requires_grad_(False)
        if compiled:  # Not the critic: compiled graphs have no second derivatives.
            self.generate, self.error = torch.compile(self.generate), torch.compile(self.error)

    def noise(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self.device)

    def mixes(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device)

    def generate(self, z: Tensor, y: Tensor) -> Tensor:
        x = self.g(z, self.g.condition(self.embeddings, y))
        return (self.method.generator.gain * x).clamp(min=self.floor)

    def fakes(self, z: Tensor, y: Tensor) -> Sequence[Tensor]:
        return list(map(self.generate, z, y))

    def error(self, x: Tensor, y: Tensor) -> Tensor:
        return functional.mse_loss(self.r(x), self.targets[y])

    def step(self, x: Tensor, y: Tensor, progress: float) -> Terms:
        """`x` and `y` have a batch for each update of the critic."""
        x, size, weights = x - self.centre, self.method.latent_size, self.method.weights
        with torch.no_grad(), self.autocast:
            fake = self.fakes(self.noise(y.numel(), size).unflatten(0, y.shape), y)
        batches = zip(x, fake, y, self.mixes(*y.shape), strict=True)
        updates = [self.update_critic(*batch, progress) for batch in batches]
        terms = {name: torch.stack([u[name] for u in updates]).mean() for name in updates[0]}
        wanted = y[-1][torch.arange(self.count, device=self.device) % y.shape[1]]
        with self.autocast:
            made = self.generate(self.noise(self.count, size), wanted)
        for player in self.others:
            with self.autocast:
                loss = self.error(torch.cat([x[-1], made.detach()]), torch.cat([y[-1], wanted]))
            player.update(loss, progress)
            terms["r/loss"] = loss.detach()
        with frozen(self.critic, *self.others):
            with self.autocast:
                found = {"fool": -self.d(made, self.d.condition(self.embeddings, wanted)).mean()}
                if weights.classification:
                    logits = self.classifier(made)
                    found["classification"] = functional.cross_entropy(logits, wanted)
                if weights.reconstruction:
                    found["reconstruction"] = self.error(made, wanted)
            found["loss"] = sum(getattr(weights, name) * value for name, value in found.items())
            self.generator.update(found["loss"], progress)
        return terms | {f"g/{name}": value.detach() for name, value in found.items()}

    def update_critic(
        self, real: Tensor, fake: Tensor, y: Tensor, mix: Tensor, progress: float
    ) -> Terms:
        between = torch.lerp(real, fake, mix[:, None]).requires_grad_()
        with self.autocast:
            condition = self.d.condition(self.embeddings, y)
            on_real, on_fake = self.d(torch.stack([real, fake]), condition)
            score = self.d(between, condition).sum()
        (slope,) = torch.autograd.grad(score, between, create_graph=True)
        distance, penalty = (on_real - on_fake).mean(), (slope.norm(dim=1) - 1).square().mean()
        loss = self.method.weights.penalty * penalty - distance
        self.critic.update(loss, progress)
        terms = {"d/distance": distance, "d/penalty": penalty, "d/loss": loss}
        return {name: value.detach() for name, value in terms.items()}


class SharingGame(Game):
    """The same losses and gradients from fewer products."""

    conditioned = SharingPerceptron

    def fakes(self, z: Tensor, y: Tensor) -> Sequence[Tensor]:
        return self.generate(z.flatten(0, 1), y.ravel()).split(y.shape[1])
