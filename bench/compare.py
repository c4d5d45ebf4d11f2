"""jaxssl beside PyTorch, as one table: python -m bench.compare [mnist] [cifar] [flo] [flo-wgran]

Each implementation runs in a process of its own, one after the other, so that none disturbs
another and each has its own peak memory.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from bench.steps import PYTORCH


def batch_flags(labelled: int, unlabelled: int, generated: int) -> list[str]:
    sizes = {"labelled": labelled, "unlabelled": unlabelled, "generated": generated}
    return [f"--batch.{name}={size}" for name, size in sizes.items()]


PUBLISHED_ZERO_SHOT = [
    *(f"--method.{name}.hidden=4096" for name in ("generator", "critic", "reconstructor")),
    "--method.latent-size=1024",
    "--method.optimiser.rate=1e-4",
    "--method.optimiser.weight-decay=0",
    "--method.average-decay=0",
]
CASES = {
    "mnist": ["--config", "mnist_etgan", *batch_flags(32, 128, 100)],
    "cifar": ["--config", "cifar_etgan", *batch_flags(16, 32, 20)],
    "flo": ["--config", "flo_clswgan", *PUBLISHED_ZERO_SHOT],
    "flo-wgran": ["--config", "flo_wgran", *PUBLISHED_ZERO_SHOT],
}
BASELINE = "torch-eager"


def measure(module: str, *flags: str) -> dict[str, Any]:
    """Run a benchmark and read its last line."""
    done = subprocess.run([sys.executable, "-m", module, *flags], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{module} {' '.join(flags)} failed with status {done.returncode}")
    return json.loads(done.stdout.splitlines()[-1])


def compare(flags: Sequence[str], implementations: Sequence[str], seconds: float) -> None:
    """Print a Markdown table, a row at a time."""
    work = measure("bench.work", *flags)
    print(
        f"\n{' '.join(flags)}: {work['step_gflop']:.0f} GFLOP a step; "
        f"{work['device']} reaches {work['peak_gflops']:.0f} GFLOP/s in {work['dtype']}\n\n"
        "| Implementation | Steps/s | Against eager | Share of peak | Compile | Peak memory |\n"
        "|---|---|---|---|---|---|",
        flush=True,
    )
    rates = {}
    for name in dict.fromkeys([BASELINE, *implementations]):
        timing = f"--implementation={name}", f"--seconds={seconds}", "--devices=1"
        row = measure("bench.steps", *flags, *timing)
        rate = rates[name] = row["steps_per_second"]
        print(
            f"| {name} ({row['version']}) | {rate:.3g} | {rate / rates[BASELINE]:.2f}x "
            f"| {rate * work['step_gflop'] / work['peak_gflops']:.0%} "
            f"| {row['compile_seconds']:.0f} s | {row['peak_memory_gb']:.1f} GB |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.compare", description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seconds", type=float, default=20, help="to time each row")
    parser.add_argument(
        "--implementations",
        nargs="+",
        choices=["jax", *PYTORCH],
        help="beside torch-eager; default: jax and the best other one",
    )
    parser.add_argument(
        "--batch", type=int, nargs=3, metavar="N", help="labelled, unlabelled and generated"
    )
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)}; choose from {', '.join(CASES)}")
    for case in options.cases:
        rival = "torch-eager-sharing" if case.startswith("flo") else "torch-bfloat16-compiled"
        flags = CASES[case]
        if options.batch:
            flags = [f for f in flags if not f.startswith("--batch.")] + batch_flags(*options.batch)
        compare(flags, options.implementations or ["jax", rival], options.seconds)


if __name__ == "__main__":
    main()
