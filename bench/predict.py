"""`jaxssl predict` beside PyTorch eager: python -m bench.predict DIR [--count N]

DIR is a run of `fit`, on pixels or on a backbone. Both sides get the same uint8 images in memory
and the best of their batch sizes; then the whole command is timed on one file and on an array.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.commands import JAXSSL
from jaxssl.backbones import SIDE
from jaxssl.cli.process import configure_process, restart_with_tuned_allocator


def seconds(function: Callable[..., object], *arguments: Any) -> float:
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def pytorch_twin(model: Any) -> Callable[[Any], Any]:
    """The network in evaluation mode. Speed does not depend on its weights."""
    from torch import nn

    from jaxssl.nets.classifiers import PLANS

    if backbone := model.description.backbone:
        import timm
        import transformers

        if "dinov2" in backbone:
            return transformers.Dinov2Model.from_pretrained(backbone).eval()
        return timm.create_model(Path(backbone).name, num_classes=0).eval()
    flax, layers, inputs = model.method.classifier, [], model.description.shape[2]
    for features, size, padding, pool in PLANS[flax.plan]:
        outputs = flax.scaled(features)  # Batch norm is folded into the convolution.
        layers += [nn.Conv2d(inputs, inputs := outputs, size, padding=padding.lower())]
        layers += [nn.MaxPool2d(2)] * pool + [nn.LeakyReLU(flax.slope, inplace=True)]
    head = nn.Linear(inputs, len(model.description.classes))
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), head, nn.Softmax(1)).eval()


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.predict", description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--count", type=int, default=10_000)
    options = parser.parse_args()
    configure_process()

    import torch

    from jaxssl.backbones.pretrained import load_backbone
    from jaxssl.serving.predictor import load_predictor

    predictor = load_predictor(options.folder)
    backbone, twin = predictor.model.description.backbone, pytorch_twin(predictor.model)
    shape = (SIDE, SIDE, 3) if backbone else predictor.model.description.shape
    x = np.random.default_rng(0).integers(256, size=(options.count, *shape), dtype=np.uint8)

    def ours(x: np.ndarray) -> None:
        predictor.on_rows(np.stack(list(load_backbone(backbone).each(x))) if backbone else x)

    @torch.inference_mode()
    def theirs(x: np.ndarray, size: int) -> None:
        for batch in torch.from_numpy(x).permute(0, 3, 1, 2).split(size):  # Channels-last.
            twin(batch / 255)

    trial, sizes = (x[:16], (4, 16)) if backbone else (x[:2048], (64, 256, 1024))
    ours(trial), theirs(trial, sizes[0])
    best = min(sizes, key=lambda size: seconds(theirs, trial, size))
    mine, other = len(x) / seconds(ours, x), len(x) / seconds(theirs, x, best)
    print(f"{len(x)} images: {mine:.4g} a second, PyTorch {other:.4g}: {mine / other:.2f}x")
    with tempfile.TemporaryDirectory() as scratch:
        Image.fromarray(x[0].squeeze()).save(f"{scratch}/one.png")
        np.save(f"{scratch}/many.npy", x)
        command = [*JAXSSL, "predict", options.folder]
        for name in ("one.png", "many.npy"):
            arguments = [*command, f"{scratch}/{name}", f"--out={scratch}/out.csv"]
            print(f"The command on {name}: {seconds(subprocess.check_output, arguments):.1f} s")


if __name__ == "__main__":
    restart_with_tuned_allocator()
    main()
