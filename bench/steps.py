"""Time one config's training step with every term on: python -m bench.steps --config FILE

The last line of the output is JSON. Batching and augmentation are part of the time.
"""

import json
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxssl.cli.failures import reported
from jaxssl.cli.options import experiment_parser, parse_experiment
from jaxssl.cli.process import restart_with_tuned_allocator
from jaxssl.data.tables import to_csv
from jaxssl.errors import UserError

# (bfloat16, compiled) for each PyTorch variant.
PYTORCH = {
    "torch-eager": (False, False),
    "torch-eager-sharing": (False, False),  # Of the zero-shot step. The others share anyway.
    "torch-compiled": (False, True),
    "torch-bfloat16-compiled": (True, True),
}
# Speed does not depend on the pixels, so sets that would need a download are made up.
_STAND_INS = {
    "tfds:mnist": ((60_000, 28, 28, 1), 10),
    "tfds:cifar10": ((50_000, 32, 32, 3), 10),
    "tfds:svhn_cropped": ((73_257, 32, 32, 3), 10),
    "facescrub": ((12_000, 64, 64, 3), 100),
}
# Training rows, seen and unseen classes, and the length of an embedding.
_ZERO_SHOT = {
    "FLO": (5631, 82, 20, 1024),
    "AWA1": (19_832, 40, 10, 85),
    "CUB": (7057, 150, 50, 312),
    "SUN": (10_320, 645, 72, 102),
}
_ENDLESS = 10**9

Advance = Callable[[], int]  # Runs some steps, waits for them, and says how many.


def stand_in(experiment: Any, folder: Path) -> Any:
    """The experiment's last phase, without end, on data that needs no download."""
    phases, data = experiment.method.phases(), experiment.data
    if data.source in _STAND_INS:
        shape, classes = _STAND_INS[data.source]
        x = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        np.savez(folder / "data.npz", x_train=x, y_train=np.arange(len(x)) % classes)
        data = replace(data, source=str(folder / "data.npz"))
    if data.source in _ZERO_SHOT:
        (rows, seen, unseen, size), rng = _ZERO_SHOT[data.source], np.random.default_rng(0)
        x, embeddings = rng.random((rows, 2048), np.float32), rng.normal(size=(seen + unseen, size))
        np.savez(folder / "data.npz", x_train=x, y_train=np.arange(rows) % seen)
        table = to_csv(["class", *range(size)], ((k, *row) for k, row in enumerate(embeddings)))
        (folder / "classes.csv").write_bytes(table)
        data = replace(
            data, source=str(folder / "data.npz"), attributes=str(folder / "classes.csv")
        )
    return replace(experiment, method=phases[max(phases)], data=data, steps=_ENDLESS)


def start_jax(experiment: Any) -> tuple[Advance, float, str]:
    """The same objects that the training command steps through."""
    import jax

    from jaxssl.train.run import prepare
    from jaxssl.train.stepping import Stepper

    _, feed, program = prepare(experiment)
    stepper = Stepper(program, feed, program.init(), 0)
    before = program.compile_seconds
    stepper.dispatch(1)

    def advance() -> int:
        start = stepper.step
        stepper.dispatch(_ENDLESS)
        return stepper.step - start

    return advance, program.compile_seconds - before, f"jax {jax.__version__}"


def start_pytorch(experiment: Any, variant: str) -> tuple[Advance, float, str]:
    """The twin, from the same initial state. Its first step counts as compilation."""
    import torch

    from bench.pytorch import data, etgan, wgran
    from jaxssl.ops.backend import on_cpu
    from jaxssl.train.run import prepare

    method = experiment.method
    twin = {"etgan": etgan, "clswgan": wgran, "wgran": wgran}.get(method.name())
    if not twin:
        raise UserError(f"{method.name()} has no PyTorch twin.\nTime an etgan or zero-shot config.")
    device, (bfloat16, compiled) = "cpu" if on_cpu() else "cuda", PYTORCH[variant]
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)  # As XLA does.
    torch.set_float32_matmul_precision("highest" if on_cpu() else "high")
    torch._dynamo.config.recompile_limit = 32  # One graph for each batch size and gradient mode.
    dataset, _, program = prepare(experiment)
    kind = wgran.SharingGame if twin is wgran and variant != "torch-eager" else twin.Game
    game = kind(method, program.init(), device, bfloat16=bfloat16, compiled=compiled)
    if twin is etgan:
        augment, views = experiment.data.augment, method.num_classifiers
        batches = data.Batches(dataset.train, experiment.batch, augment, views, device)
    else:
        scaled = replace(dataset.train, x=dataset.description.scaled(dataset.train.x))
        batches = wgran.Batches(scaled, experiment.batch, method.critic_updates, device)
    count = 1 if on_cpu() else 20  # A GPU is left to run ahead of the host.

    def advance() -> int:
        losses = [game.step(*batches.draw(), progress=0.0)["g/loss"] for _ in range(count)]
        losses[-1].item()
        return count

    began = time.perf_counter()
    if compiled:
        advance()
    return advance, time.perf_counter() - began, f"torch {torch.__version__}"


def rate(advance: Advance, seconds: float) -> tuple[float, int]:
    """Steps a second over at least `seconds`, and how many steps that was."""
    steps, began = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < seconds or not steps:
        steps += advance()
    return steps / elapsed, steps


def peak_memory_gb(implementation: str) -> float:
    """On a CPU, the largest resident size of this process; else the most device memory in use."""
    import jax

    if implementation in PYTORCH and jax.default_backend() != "cpu":
        return sys.modules["torch"].cuda.max_memory_allocated() / 1e9
    if statistics := jax.devices()[0].memory_stats():
        return statistics["peak_bytes_in_use"] / 1e9
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main(argv: Sequence[str]) -> None:
    parser = experiment_parser("python -m bench.steps", __doc__)
    parser.add_argument("--implementation", choices=["jax", *PYTORCH], default="jax")
    parser.add_argument(
        "--seconds", type=float, default=20, help="to time, after half as long to warm up"
    )
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Leave PyTorch its room.
    options, experiment = parse_experiment(parser, argv)

    import jax

    jax.config.update("jax_enable_compilation_cache", False)  # To report a true compile time.
    with tempfile.TemporaryDirectory() as folder:
        experiment = stand_in(experiment, Path(folder))
        if options.implementation == "jax":
            advance, compile_seconds, version = start_jax(experiment)
        else:
            advance, compile_seconds, version = start_pytorch(experiment, options.implementation)
    steps_per_second, steps = rate(advance, options.seconds / 2)
    if steps_per_second > 1 / 60:  # A step of minutes is measured once; warming up cannot matter.
        steps_per_second, steps = rate(advance, options.seconds)
    result = {
        "config": options.config.stem,
        "batch": vars(experiment.batch),
        "implementation": options.implementation,
        "version": version,
        "device": jax.devices()[0].device_kind,
        "devices": experiment.devices or jax.device_count(),
        "steps_per_second": steps_per_second,
        "timed_steps": steps,
        "compile_seconds": compile_seconds,
        "peak_memory_gb": peak_memory_gb(options.implementation),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    restart_with_tuned_allocator()  # PyTorch gains from it too.
    sys.exit(reported(lambda: main(sys.argv[1:])))
