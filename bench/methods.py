"""Every method's step against the hardware's peak: python -m bench.methods [CONFIG ...]"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.steps import rate, stand_in, start_jax
from jaxssl.cli.process import configure_process, restart_with_tuned_allocator
from jaxssl.config.files import shipped

CONFIGS = (
    "cifar_supervised",
    "cifar_fixmatch",
    "cifar_triplegan",
    "cifar_sgan",
    "cifar_improved_gan",
    "cifar_ctgan",
    "mnist_improved_gan",
    "mnist_improved_gan_wgan",
    "mnist_cbn_cgan",
)


def table(configs: Sequence[str], seconds: float) -> None:
    """Print a Markdown table, a row at a time."""
    from bench.work import peak_gflops, step_gflop
    from jaxssl.ops import activation_dtype

    peak = peak_gflops(activation_dtype("auto"))
    print(f"Peak: {peak:.0f} GFLOP/s\n\n| Config | GFLOP a step | Steps/s | Share of peak |")
    print("|---|---|---|---|")
    for name in configs:
        with tempfile.TemporaryDirectory() as folder:
            experiment = stand_in(shipped(name), Path(folder))
            gflop, (advance, _, _) = step_gflop(experiment), start_jax(experiment)
        speed, _ = rate(advance, seconds)
        print(f"| `{name}` | {gflop:.3g} | {speed:.3g} | {speed * gflop / peak:.0%} |", flush=True)


if __name__ == "__main__":
    restart_with_tuned_allocator()
    parser = argparse.ArgumentParser("python -m bench.methods", description=__doc__)
    parser.add_argument("configs", nargs="*", default=CONFIGS)
    parser.add_argument("--seconds", type=float, default=3, help="to time each row")
    options = parser.parse_args()
    configure_process()
    table(options.configs, options.seconds)
