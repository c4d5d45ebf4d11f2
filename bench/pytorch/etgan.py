"""The training step in PyTorch. Each forward pass runs once, and its graph is reused."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.pytorch import nets
from bench.pytorch.players import Player, Terms, frozen, ramp
from jaxssl.errors import UserError
from jaxssl.methods import EnhancedTGAN
from jaxssl.methods.etgan import State


def _consensus(log_p: Tensor) -> Tensor:
    return log_p.logsumexp(0) - math.log(len(log_p))


def _kl(log_p: Tensor, log_q: Tensor) -> Tensor:
    return (log_p.exp() * (log_p - log_q)).sum(-1)


def _class_means(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    counts = labels.sum(0)
    return labels.T @ features / counts.clamp_min(1)[:, None], counts > 0


class Game:
    """EnhancedTGAN with every term on, starting from a jaxssl state."""

    def __init__(
        self, method: Any, state: State, device: str, *, bfloat16: bool, compiled: bool
    ) -> None:
        def twin(flax: Any, *arguments: Any) -> Any:
            if type(flax) not in nets.TWINS:
                raise UserError(f"{type(flax).__name__} has no PyTorch twin.\nTry mnist_etgan.")
            return nets.TWINS[type(flax)](flax, *arguments).to(device)

        def tensor(array: Any) -> Tensor:
            return torch.from_numpy(np.array(array)).to(device)

        def prepared(function: Any) -> Any:
            function = torch.compile(function, dynamic=False) if compiled else function
            return torch.autocast(device, torch.bfloat16, bfloat16)(function)

        self.method: EnhancedTGAN = method
        self.setup, self.device = state.setup, device
        generator = twin(method.generator, state.generator.params, state.setup.shape)
        discriminator = twin(method.discriminator, state.discriminator.params)
        self.members = nn.ModuleList(twin(method.classifier, p) for p in state.classifiers.params)
        self.generator = Player(generator, method.generator_optimiser, method.average_decay)
        self.discriminator = Player(discriminator, method.discriminator_optimiser, None)
        self.classifiers = Player(self.members, method.classifier_optimiser, method.average_decay)
        self.generate, self.judge = prepared(generator), prepared(discriminator)
        self.classify = prepared(nets.ConvClassifier.forward)
        self.classify_again = prepared(nets.ConvClassifier.again)
        self.curvature = prepared(nets.ConvClassifier.curvature)
        self.means, self.present = map(tensor, state.real_means)
        self.whitening = state.whitening and tuple(map(tensor, state.whitening))

    def draw(self) -> tuple[Tensor, Tensor]:
        """The generator's noise and labels."""
        size, method = self.setup.batch.generated, self.method
        classes = torch.randperm(self.setup.num_classes, device=self.device)
        wanted = classes[: method.generated_classes].repeat(size)[:size]
        return torch.rand(size, method.latent_size, device=self.device) * 2 - 1, wanted

    def whiten(self, x: Tensor) -> Tensor:
        if not self.whitening:
            return x
        mean, matrix = self.whitening
        rows = (x.permute(0, 2, 3, 1).flatten(1) - mean) @ matrix
        return rows.view(-1, *self.setup.shape).permute(0, 3, 1, 2)

    def one_hot(self, y: Tensor) -> Tensor:
        return (y[:, None] == torch.arange(self.setup.num_classes, device=y.device)).float()

    def predict(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Every classifier's log-probabilities, and the first one's features."""
        x = self.whiten(x)
        outputs = [self.classify(member, x) for member in self.members]
        return torch.stack([output[0] for output in outputs]).log_softmax(-1), outputs[0][1]

    def step(
        self,
        labelled: Tensor,
        labelled_view: Tensor,
        y: Tensor,
        unlabelled: Tensor,
        views: Tensor,
        progress: float,
    ) -> Terms:
        method, (z, wanted) = self.method, self.draw()
        y, wanted = self.one_hot(y), self.one_hot(wanted)
        generated = self.generate(z, wanted)
        inputs = [self.whiten(view) for view in views]
        passes = [self.classify(member, x) for member, x in zip(self.members, inputs, strict=True)]
        clean = torch.stack([logits for logits, _, _ in passes]).log_softmax(-1)
        confidence, guess = _consensus(clean).max(-1)
        guess, cut = self.one_hot(guess), int(method.pseudo_real * len(unlabelled))

        x = torch.cat([labelled, unlabelled[:cut], generated.detach(), unlabelled[cut:]])
        logit = self.judge(x, torch.cat([y, guess[:cut], wanted, guess[cut:]]))
        parts = logit.split([len(y), cut, len(wanted), len(guess) - cut])
        terms = {
            "real_labelled": functional.softplus(-parts[0]).mean(),
            "real_pseudo": functional.softplus(-parts[1]).mean(),
            "fake_generated": functional.softplus(parts[2]).mean(),
            "fake_pseudo": functional.softplus(parts[3]).mean(),
        }
        metrics = self.update("d", self.discriminator, terms, progress)

        on_labelled, features = self.predict(labelled_view)
        on_generated, _ = self.predict(generated.detach())
        shaken = torch.stack(list(map(self.perturbed, self.members, inputs, passes)))
        with torch.no_grad():
            fake = functional.softplus(self.judge(unlabelled[cut:], guess[cut:]))
        log_mean = clean.logsumexp(1) - math.log(clean.shape[1])
        terms = {
            "labelled": -(y * on_labelled).sum() / len(y),
            "generated": -(wanted * on_generated).sum() / len(wanted),
            "entropy": -(clean.exp() * clean).sum() / clean.shape[1],
            "balance": (-log_mean.mean(-1) - math.log(clean.shape[2])).sum(),
            "vat": _kl(clean.detach(), shaken.log_softmax(-1)).mean(-1).sum(),
            "consistency": sum(_kl(p, _consensus(p)).mean() for p in (clean, on_generated)),
            "adversarial": -(confidence[cut:].exp() * fake).mean(),
        }
        metrics |= self.update("c", self.classifiers, terms, progress)
        means, present = _class_means(features.detach(), y)
        rate = torch.where(self.present, 1 - method.means_momentum, 1) * present
        self.means, self.present = self.means.lerp(means, rate[:, None]), self.present | present

        with frozen(self.discriminator, self.classifiers):
            logit, (log_p, features) = self.judge(generated, wanted), self.predict(generated)
            means, present = _class_means(features, wanted)
            shared = present & self.present
            distances = torch.linalg.vector_norm(means - self.means, dim=-1)
            terms = {
                "fool": functional.softplus(-logit).mean(),
                "feature": (distances * shared).sum() / shared.sum().clamp_min(1),
                "semantic": -(wanted * _consensus(log_p)).sum() / len(wanted),
            }
            return metrics | self.update("g", self.generator, terms, progress)

    def perturbed(self, member: nn.Module, x: Tensor, clean: tuple[Any, ...]) -> Tensor:
        logits, _, traces = clean
        with torch.no_grad():
            r = nets.unit(nets.normal_like(x))
            for _ in range(self.method.vat_iterations):
                r = nets.unit(self.curvature(member, r, logits.detach(), traces))
        return self.classify_again(member, x + self.method.vat_radius * r, traces)

    def update(self, name: str, player: Player, terms: Terms, progress: float) -> Terms:
        weights = vars(self.method.weights).copy()
        terms = {term: value for term, value in terms.items() if weights[term]}
        weights["entropy"] *= ramp(progress, self.method.entropy_ramp)
        loss = torch.stack([weights[term] * value for term, value in terms.items()]).sum()
        player.update(loss, progress)
        return {
            f"{name}/{term}": value.detach() for term, value in (terms | {"loss": loss}).items()
        }
