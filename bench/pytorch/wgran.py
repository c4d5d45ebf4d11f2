"""The zero-shot step in PyTorch, with the penalty's gradient from autograd.

As in jaxssl, one generator pass makes all the critic's fake batches, real and fake rows share a
product, and a batch's embedding term is computed once for its three passes.
"""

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
    """One hidden layer. `term` is what the class's embedding adds to it."""

    def __init__(self, params: dict[str, Any], first: str) -> None:
        super().__init__()
        self.first, self.head = _linear(params[first]), _linear(params["head"])
        self.embedding = _linear(params["embedding"]) if "embedding" in params else None

    def forward(self, x: Tensor, term: Tensor | None = None) -> Tensor:
        hidden = self.first(x) if term is None else self.first(x) + term
        return self.head(functional.leaky_relu(hidden, SLOPE)).float()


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
        self.g = Perceptron(state.generator.params, "noise").to(device)
        self.d = Perceptron(state.critic.params, "features").to(device)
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
        by_class, embeddings = self.g.embedding, self.embeddings
        term = by_class(embeddings)[y] if len(embeddings) < len(y) else by_class(embeddings[y])
        return (self.method.generator.gain * self.g(z, term)).clamp(min=self.floor)

    def error(self, x: Tensor, y: Tensor) -> Tensor:
        return functional.mse_loss(self.r(x), self.targets[y])

    def step(self, x: Tensor, y: Tensor, progress: float) -> Terms:
        """`x` and `y` have a batch for each update of the critic."""
        x, size, weights = x - self.centre, self.method.latent_size, self.method.weights
        with torch.no_grad(), self.autocast:
            fake = self.generate(self.noise(y.numel(), size), y.ravel()).view(x.shape)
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
                found = {"fool": -self.d(made, self.d.embedding(self.embeddings[wanted])).mean()}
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
            term = self.d.embedding(self.embeddings[y])
            on_real, on_fake = self.d(torch.stack([real, fake]), term)
            score = self.d(between, term).sum()
        (slope,) = torch.autograd.grad(score, between, create_graph=True)
        distance, penalty = (on_real - on_fake).mean(), (slope.norm(dim=1) - 1).square().mean()
        loss = self.method.weights.penalty * penalty - distance
        self.critic.update(loss, progress)
        terms = {"d/distance": distance, "d/penalty": penalty, "d/loss": loss}
        return {name: value.detach() for name, value in terms.items()}
