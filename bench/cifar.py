"""The short CIFAR-10 runs of docs/results.md: python -m bench.cifar [ROW ...] [flags of train]

A row is a shipped config with flags that fit it into minutes of a CPU. Each `control` is its
family's classifier on the labels alone, for as many steps and at the same labelled batch.
"""

import argparse
import subprocess
from pathlib import Path

from bench.commands import JAXSSL
from bench.compare import batch_flags


def _method(**settings: object) -> list[str]:
    return [f"--method.{name.replace('__', '.')}={value}" for name, value in settings.items()]


_QUICK = _method(classifier__plan="quick", classifier__width=0.5, classifier__dropout=0.1)
_QUICK += _method(whiten=False)
_GAME = [*_QUICK, *_method(generator__width=0.125, discriminator__width=0.25)]
_GAME += [*batch_flags(32, 64, 20), "--steps=1200"]
_RATES = _method(generator_optimiser__rate=1e-3, discriminator_optimiser__rate=2e-3)
_IMPROVED = _method(generator__width=0.125, discriminator__width=0.25, discriminator__dropout=0.1)
_IMPROVED += _method(discriminator__input_dropout=0, discriminator_optimiser__decay_from=0.5)
_IMPROVED += [*_RATES, *batch_flags(32, 32, 32), "--steps=1200"]
_COTRAINING = [*_method(generator__width=0.125), *_RATES, *batch_flags(64, 64, 32), "--steps=2400"]
_FIXMATCH = _method(classifier__depth=10, classifier__width=0.5, classifier_optimiser__rate=0.1)
_FIXMATCH += ["--batch.labelled=32", "--batch.unlabelled=64", "--steps=1500"]
_FIXMATCH += _method(pseudo_labels__momentum=0.99, pseudo_label_ramp=0.5)
_NO_GAN = _method(weights__real=0, weights__fake=0, weights__fool=0, weights__feature=0)
_ALONE = [*_NO_GAN, *_method(weights__previous=0, threshold=1)]
_FEW = ["--data.labels-per-class=10"]

ROWS = {
    "supervised": ("supervised", [*_QUICK, "--batch.labelled=64", "--steps=6000"]),
    "triplegan": ("triplegan", _GAME),
    "etgan": ("etgan", [*_GAME, *_method(vat_radius=0.5)]),
    "etgan-control": ("supervised", [*_QUICK, "--steps=1200"]),
    "fixmatch": ("fixmatch", _FIXMATCH),
    "fixmatch-control": ("fixmatch", [*_FIXMATCH, *_method(weights__pseudo_label=0)]),
    "sgan": ("sgan", _IMPROVED),
    "improved-gan": ("improved_gan", _IMPROVED),
    "sgan-control": ("sgan", [*_IMPROVED, *_NO_GAN]),
    "ctgan": ("ctgan", _COTRAINING),
    "ctgan-control": ("ctgan", [*_COTRAINING, *_ALONE]),
    "sgan-100": ("sgan", [*_IMPROVED, *_FEW]),
    "sgan-100-control": ("sgan", [*_IMPROVED, *_FEW, *_NO_GAN]),
    "ctgan-100": ("ctgan", [*_COTRAINING, *_FEW]),
    "ctgan-100-control": ("ctgan", [*_COTRAINING, *_FEW, *_ALONE]),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.cifar", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"default: all of {', '.join(ROWS)}")
    parser.add_argument("--workdir", type=Path, default=Path("runs/cifar"))
    options, overrides = parser.parse_known_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"unknown row {min(unknown)}; write other flags as --name=value")
    for row in options.rows or ROWS:
        config, flags = ROWS[row]
        flags = [
            f"--config=cifar_{config}",
            *flags,
            f"--workdir={options.workdir / row}",
            *overrides,
        ]
        print("jaxssl train", *flags, flush=True)
        subprocess.run([*JAXSSL, *flags], check=True)


if __name__ == "__main__":
    main()
