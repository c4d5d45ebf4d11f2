"""PyTorch twins of the MNIST and CIFAR-10 networks, built from the Flax weights."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from jaxssl import nets
from jaxssl.nets.classifiers import PLANS

aten = torch.ops.aten


def uniform_like(x: Tensor) -> Tensor:
    """The source of dropout masks. The test of equal losses replaces it."""
    return torch.rand_like(x, dtype=torch.float32)


def normal_like(x: Tensor) -> Tensor:
    """The source of additive noise. The test of equal losses replaces it."""
    return torch.randn_like(x)


def dropout_mask(x: Tensor, rate: float) -> Tensor:
    return (uniform_like(x) >= rate).to(x.dtype).mul_(1 / (1 - rate))


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x


def _parameter(array: Any, *axes: int) -> nn.Parameter:
    tensor = torch.from_numpy(np.array(array))
    return nn.Parameter(channels_last(tensor.permute(axes) if axes else tensor))


class Linear(nn.Module):
    """A dense layer or convolution that takes the one-hot label as extra input channels."""

    def __init__(
        self,
        params: Any,
        *,
        stride: int = 1,
        padding: str = "SAME",
        transpose: bool = False,
        weight_norm: bool = False,
    ) -> None:
        super().__init__()
        kernel = params["kernel"]
        axes = (1, 0) if kernel.ndim == 2 else (2, 3, 0, 1) if transpose else (3, 2, 0, 1)
        self.weight = _parameter(kernel, *axes)
        self.bias = _parameter(params["bias"]) if "bias" in params else None
        self.gain = _parameter(params["gain"]) if "gain" in params else None
        self.stride, self.transpose, self.weight_norm = stride, transpose, weight_norm
        self.padding = len(kernel) // 2 if padding == "SAME" else 0

    def forward(self, x: Tensor, labels: Tensor | None = None) -> Tensor:
        weight = self.weight
        if self.weight_norm:
            scale = 1 / torch.linalg.vector_norm(weight, dim=tuple(range(1, weight.ndim)))
            scale = scale if self.gain is None else scale * self.gain
            weight = weight * scale.view(-1, *[1] * (weight.ndim - 1))
        if labels is not None:
            if x.ndim == 4:
                labels = channels_last(labels[:, :, None, None].expand(-1, -1, *x.shape[2:]))
            x = torch.cat([x, labels.to(x.dtype)], dim=1)
        if x.ndim == 2:
            return functional.linear(x, weight, self.bias)
        if self.transpose:
            return functional.conv_transpose2d(x, weight, self.bias, 2, self.padding, 1)
        return functional.conv2d(x, weight, self.bias, self.stride, self.padding)


class BatchNorm(nn.Module):
    """On the batch's own statistics. Also returns the factor that it applied to each channel."""

    def __init__(self, params: Any) -> None:
        super().__init__()
        self.scale, self.bias = _parameter(params["scale"]), _parameter(params["bias"])

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        # As `functional.batch_norm`, cuDNN included, but it keeps the inverse deviation.
        y, _, inverse, *_ = torch._batch_norm_impl_index(
            x, self.scale, self.bias, None, None, True, 0.0, 1e-5, True
        )
        return y, (self.scale * inverse).detach()


class Trace(NamedTuple):
    """What one block's Jacobian needs from the forward pass."""

    factor: Tensor
    winners: Tensor | None
    output: Tensor
    mask: Tensor | None


class ConvClassifier(nn.Module):
    """It records its forward pass, so that VAT's two products need no further one."""

    def __init__(self, flax: nets.ConvClassifier, params: Any) -> None:
        super().__init__()
        self.blocks, self.slope, self.dropout = PLANS[flax.plan], flax.slope, flax.dropout
        self.layers = nn.ModuleList(
            Linear(params[f"layer{i}"], padding=b.padding) for i, b in enumerate(self.blocks)
        )
        self.norms = nn.ModuleList(BatchNorm(params[f"norm{i}"]) for i in range(len(self.blocks)))
        self.head = Linear(params["head"])

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, list[Trace]]:
        traces = []
        for block, layer, norm in zip(self.blocks, self.layers, self.norms, strict=True):
            x, factor = norm(layer(x))
            winners = mask = None
            if block.pool:
                x, winners = functional.max_pool2d(x, 2, return_indices=True)
            x = functional.leaky_relu_(x, self.slope)
            if block.pool and self.dropout:
                mask = dropout_mask(x, self.dropout)
            traces.append(Trace(factor, winners, x.detach(), mask))
            x = x if mask is None else x * mask
        return *self._top(x), traces

    def again(self, x: Tensor, traces: list[Trace]) -> Tensor:
        """Logits under the dropout masks of an earlier pass."""
        for layer, norm, trace in zip(self.layers, self.norms, traces, strict=True):
            x, _ = norm(layer(x))
            x = x if trace.winners is None else functional.max_pool2d(x, 2)
            x = functional.leaky_relu_(x, self.slope)
            x = x if trace.mask is None else x * trace.mask
        return self._top(x)[0]

    def _top(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = functional.adaptive_avg_pool2d(x, 1).flatten(1).float()
        return self.head(features).float(), features

    def curvature(self, r: Tensor, logits: Tensor, traces: list[Trace]) -> Tensor:
        """J^T (diag p - p p^T) J r, with the batch statistics held fixed."""

        def gate(t: Tensor, trace: Trace) -> Tensor:
            t = aten.leaky_relu_backward(t, trace.output, self.slope, True)
            return t if trace.mask is None else t.mul_(trace.mask)

        passed = []
        for layer, trace in zip(self.layers, traces, strict=True):
            weight = layer.weight * trace.factor.view(-1, 1, 1, 1)
            r = functional.conv2d(r, weight, padding=layer.padding)
            passed.append((layer.padding, trace, weight, r))
            if trace.winners is not None:
                n, channels, height, width = trace.winners.shape
                rows, winners = (t.permute(0, 2, 3, 1).flatten(1, 2) for t in (r, trace.winners))
                r = rows.gather(1, winners).view(n, height, width, channels).permute(0, 3, 1, 2)
            r = gate(r, trace)
        change, p = functional.linear(r.mean((2, 3)), self.head.weight).float(), logits.softmax(-1)
        change = change - change.gather(1, logits.argmax(-1, keepdim=True))
        change = unit(p * (change - (p * change).sum(-1, keepdim=True))) @ self.head.weight
        r = channels_last((change / math.prod(r.shape[2:]))[:, :, None, None].expand_as(r))
        for padding, trace, weight, before_pool in reversed(passed):
            r = gate(r, trace)
            if trace.winners is not None:
                r = aten.max_pool2d_with_indices_backward(
                    r, before_pool, [2, 2], [2, 2], [0, 0], [1, 1], False, trace.winners
                )
            r = functional.conv_transpose2d(r, weight, padding=padding)
        return r.float()


def unit(r: Tensor) -> Tensor:
    axes = tuple(range(1, r.ndim))
    r = r / r.abs().amax(axes, keepdim=True).clamp_min(1e-38)
    return r / torch.linalg.vector_norm(r, dim=axes, keepdim=True).clamp_min(1)


class MlpGenerator(nn.Module):
    def __init__(self, flax: nets.MlpGenerator, params: Any, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape, self.offset = shape, flax.offset
        self.activation = getattr(functional, flax.activation)
        self.layers = nn.ModuleList(Linear(params[f"layer{i}"]) for i in range(len(flax.hidden)))
        self.norms = nn.ModuleList(BatchNorm(params[f"norm{i}"]) for i in range(len(flax.hidden)))
        self.head = Linear(params["head"], weight_norm=True)

    def forward(self, z: Tensor, labels: Tensor) -> Tensor:
        for layer, norm in zip(self.layers, self.norms, strict=True):
            z = self.activation(norm(layer(z, labels))[0])
        x = torch.sigmoid(self.head(z, labels).float() + self.offset)
        return x.view(-1, *self.shape).permute(0, 3, 1, 2)


class ConvGenerator(nn.Module):
    def __init__(self, flax: nets.ConvGenerator, params: Any, shape: tuple[int, ...]) -> None:
        super().__init__()
        depth = len(flax.channels)
        self.shape, self.start = shape, [-(-side // 2**depth) for side in shape[:2]]
        self.layers = nn.ModuleList(
            Linear(params[f"layer{i}"], transpose=i > 0) for i in range(depth)
        )
        self.norms = nn.ModuleList(BatchNorm(params[f"norm{i}"]) for i in range(depth))
        self.head = Linear(params["head"], transpose=True)

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        for layer, norm in zip(self.layers, self.norms, strict=True):
            x = functional.relu(norm(layer(x, labels))[0])
            if x.ndim == 2:
                x = x.view(len(x), *self.start, -1).permute(0, 3, 1, 2)
        x = self.head(x, labels).float()[:, :, : self.shape[0], : self.shape[1]]
        return (torch.tanh(x) + 1) / 2


class MlpDiscriminator(nn.Module):
    def __init__(self, flax: nets.MlpDiscriminator, params: Any) -> None:
        super().__init__()
        self.input_noise, self.hidden_noise = flax.input_noise, flax.hidden_noise
        self.layers = nn.ModuleList(
            Linear(params[f"layer{i}"], weight_norm=True) for i in range(len(flax.hidden))
        )
        self.head = Linear(params["head"], weight_norm=True)

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        x = x.permute(0, 2, 3, 1).flatten(1)
        x = x.add(normal_like(x), alpha=self.input_noise)
        for layer in self.layers:
            x = functional.relu(layer(x, labels))
            x = x.add(normal_like(x), alpha=self.hidden_noise)
        return self.head(x, labels).float()[:, 0]


class ConvDiscriminator(nn.Module):
    def __init__(self, flax: nets.ConvDiscriminator, params: Any) -> None:
        super().__init__()
        self.dropout = flax.dropout
        self.layers = nn.ModuleList(
            Linear(params[f"layer{i}"], stride=stride, padding=padding, weight_norm=True)
            for i, (_, stride, padding) in enumerate(flax.layers())
        )
        self.head = Linear(params["head"], weight_norm=True)

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        x = (2 * x - 1) * dropout_mask(x, self.dropout)
        for layer in self.layers:
            x = functional.leaky_relu(layer(x, labels), 0.2)
            x = x * dropout_mask(x, self.dropout) if layer.stride == 2 else x
        return self.head(x.mean((2, 3)), labels).float()[:, 0]


TWINS = {
    nets.ConvClassifier: ConvClassifier,
    nets.MlpGenerator: MlpGenerator,
    nets.ConvGenerator: ConvGenerator,
    nets.MlpDiscriminator: MlpDiscriminator,
    nets.ConvDiscriminator: ConvDiscriminator,
}
