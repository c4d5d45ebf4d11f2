"""What sharing a step costs: python -m bench.sharding [cost | traffic] --config FILE

cost     The step on one device and on all. A CPU is split into two simulated devices, which have
         the same cores between them, so any loss of speed is the cost of sharding.
traffic  The collectives of the step as compiled for 8 simulated devices, with each device at the
         config's batches; and from them an estimate for H100 GPUs.
"""

import math
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.compare import measure
from bench.steps import stand_in
from jaxssl.cli.failures import reported
from jaxssl.cli.options import experiment_parser, parse_experiment

_SIMULATED = 8
_COLLECTIVE = re.compile(r"= (.*?) (all-reduce|all-gather|all-to-all|collective-permute)\(")
# Assumptions, not measurements: FLOP/s that the step sustains, and by the number of GPUs the
# seconds that a collective takes to start and the bytes a second that it then moves.
_SUSTAINED = 200e12
_LINKS = {8: (15e-6, 300e9), 64: (40e-6, 45e9)}


def cost(flags: Sequence[str], seconds: float) -> None:
    """Print a Markdown table."""
    os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
    flags = [*flags, f"--seconds={seconds}"]
    one, every = (measure("bench.steps", *flags, *more) for more in (["--devices=1"], []))
    print("\n| Devices | Steps/s | Against one | Compile |\n|---|---|---|---|")
    for row in (one, every):
        rate = row["steps_per_second"]
        print(
            f"| {row['devices']} | {rate:.3g} | {rate / one['steps_per_second']:.2f}x "
            f"| {row['compile_seconds']:.0f} s |"
        )


def traffic(experiment: Any) -> None:
    """Print the counts, and the estimate as a Markdown table."""
    import jax

    from bench.work import compiled_step

    jax.config.update("jax_num_cpu_devices", _SIMULATED)
    sizes = {name: _SIMULATED * size for name, size in vars(experiment.batch).items()}
    with tempfile.TemporaryDirectory() as folder:
        large = replace(experiment, batch=replace(experiment.batch, **sizes))
        step = compiled_step(stand_in(large, Path(folder)))
    flop, found = step.cost_analysis()["flops"], _COLLECTIVE.findall(step.as_text())
    count = len(found)
    shapes = (shape for types, _ in found for shape in re.findall(r"\[([\d,]*)\]", types))
    size = 4 * sum(math.prod(map(int, re.findall(r"\d+", shape))) for shape in shapes)
    print(f"Each device: {flop / 1e9:.0f} GFLOP, and {count} collectives of {size / 1e6:.0f} MB.\n")
    print("| GPUs | Compute | Communication | Examples/s against one GPU |\n|---|---|---|---|")
    for gpus, (latency, bandwidth) in _LINKS.items():
        compute, waiting = flop / _SUSTAINED, count * latency + 2 * size / bandwidth
        gain = gpus * compute / (compute + waiting)
        print(f"| {gpus} | {1e3 * compute:.0f} ms | {1e3 * waiting:.0f} ms | {gain:.1f}x |")


def main(argv: Sequence[str]) -> None:
    parser = experiment_parser("python -m bench.sharding", __doc__)
    job, *flags = argv if argv[:1] in (["cost"], ["traffic"]) else ["cost", *argv]
    _, experiment = parse_experiment(parser, flags)
    if job == "cost":
        cost(flags, seconds=10)
    else:
        traffic(experiment)


if __name__ == "__main__":
    sys.exit(reported(lambda: main(sys.argv[1:])))
