"""A step's arithmetic and the hardware's peak: python -m bench.work --config FILE

The arithmetic is XLA's count for the step with plain ops: direct convolutions, without the
products that fall on padding. Winograd does fewer, so its share of the peak can pass 100 %.
"""

import json
import sys
import tempfile
import timeit
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp

from bench.steps import stand_in
from jaxssl import ops
from jaxssl.cli.failures import reported
from jaxssl.cli.options import experiment_parser, parse_experiment
from jaxssl.config.experiment import Experiment
from jaxssl.data.feeds import take_batch
from jaxssl.ops.backend import on_cpu
from jaxssl.ops.sharding import replicated
from jaxssl.train.run import prepare


def step_gflop(experiment: Experiment) -> float:
    """The step's arithmetic."""
    return compiled_step(replace(experiment, devices=1)).cost_analysis()["flops"] / 1e9


def compiled_step(experiment: Experiment) -> jax.stages.Compiled:
    """With plain ops and without its batching, for the experiment's devices."""
    _, feed, program = prepare(experiment)
    method, key = experiment.method, jax.random.key(0)
    streams, augment = method.streams(experiment.batch), experiment.data.augment
    take = partial(take_batch, streams=streams, augment=augment)
    batch = jax.eval_shape(take, key, next(feed.blocks(0)), 0, program.abstract_state)
    step = jax.jit(lambda *arguments: replicated(method.step(*arguments)))
    with ops.plain(), program.devices.sharing():
        return step.lower(jax.random.key(0), program.abstract_state, batch, 0.0).compile()


def peak_gflops(dtype: str) -> float:
    """The best of a large matrix product and, on a CPU, PyTorch's large direct convolution."""

    def best(gflop: float, run: Callable[[], object]) -> float:
        return gflop / min(timeit.repeat(run, number=1, repeat=12))

    size = 2048 if on_cpu() else 8192
    a, product = jax.random.normal(jax.random.key(0), (size, size), dtype), jax.jit(jnp.matmul)
    rates = [best(2 * size**3 / 1e9, lambda: product(a, a).block_until_ready())]
    if on_cpu() and dtype == "float32":
        import torch

        x = torch.randn(32, 18, 18, 256).permute(0, 3, 1, 2)
        kernel = torch.randn(256, 3, 3, 256).permute(0, 3, 1, 2)
        rates.append(best(2 * 32 * 16**2 * 9 * 256**2 / 1e9, lambda: torch.conv2d(x, kernel)))
    return max(rates)


def main(argv: Sequence[str]) -> None:
    _, experiment = parse_experiment(experiment_parser("python -m bench.work", __doc__), argv)
    dtype = ops.activation_dtype(experiment.precision)
    with tempfile.TemporaryDirectory() as folder:
        gflop = step_gflop(stand_in(experiment, Path(folder)))
    result = {"step_gflop": gflop, "peak_gflops": peak_gflops(dtype), "dtype": dtype}
    print(json.dumps(result | {"device": jax.devices()[0].device_kind}))


if __name__ == "__main__":
    sys.exit(reported(lambda: main(sys.argv[1:])))
