"""The accelerator checks and figures, as jobs: python -m bench.gpu JOB

The jobs are listed in order of importance. Each takes under 9 minutes, or stops in time and
resumes when it is run again. All of them also run on a CPU; `--small` makes that a quick rehearsal.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from bench import methods
from bench.commands import JAXSSL
from bench.compare import CASES, batch_flags, compare, measure
from bench.steps import stand_in
from jaxssl.config.files import shipped

_JOB_SECONDS = 8 * 60
_PAPER = batch_flags(32, 128, 100)
_SMALL = [*batch_flags(4, 8, 4), "--method.classifier.width=0.1", "--method.whiten=False"]


def check(options: argparse.Namespace) -> None:
    """One step's losses on this device, in both precisions, against the CPU's."""
    import jax
    import numpy as np

    from jaxssl import ops
    from jaxssl.data.feeds import take_batch
    from jaxssl.train.run import prepare
    from jaxssl.types import BatchSizes

    for name in ["digits_etgan"] if options.small else ["cifar_etgan", *methods.CONFIGS]:
        sizes = BatchSizes(labelled=16, unlabelled=32, generated=20)
        with tempfile.TemporaryDirectory() as folder:
            experiment = stand_in(shipped(name), Path(folder))
            _, feed, program = prepare(replace(experiment, batch=sizes))
        method, key, state = experiment.method, jax.random.key(0), program.init()
        streams, augment = method.streams(sizes), experiment.data.augment
        batch = take_batch(key, next(feed.blocks(0)), 0, state, streams=streams, augment=augment)
        losses = []
        here, cpu = jax.devices()[0], jax.devices("cpu")[0]
        for device, dtype in ((cpu, "float32"), (here, "float32"), (here, "bfloat16")):
            typed = state.replace(setup=replace(state.setup, dtype=dtype))
            arguments = jax.device_put((key, typed, batch, np.float32(0.5)), device)
            with ops.plain(), jax.default_matmul_precision("highest"):
                losses.append(jax.device_get(jax.jit(method.step)(*arguments)[1]))
        for found, dtype, limit in zip(
            losses[1:], ("float32", "bfloat16"), (0.005, 0.1), strict=True
        ):
            gaps = {k: abs(found[k] - v) / max(abs(v), 0.1) for k, v in losses[0].items()}
            worst = max(gaps, key=lambda k: np.nan_to_num(gaps[k], nan=np.inf))
            print(f"{name} in {dtype}: the largest gap is {gaps[worst]:.2g}, in {worst}")
            if not gaps[worst] < limit:
                sys.exit(f"that is over the limit of {limit}")


def _speed(options: argparse.Namespace, config: str, *implementations: str) -> None:
    flags = ["--config", config, *(_SMALL if options.small else _PAPER)]
    compare(flags, implementations, seconds=1 if options.small else 10)


def cifar(options: argparse.Namespace) -> None:
    """The CIFAR-10 step against PyTorch eager."""
    _speed(options, "cifar_etgan", "jax")


def cifar_compiled(options: argparse.Namespace) -> None:
    """The same, and PyTorch with bfloat16 and torch.compile."""
    _speed(options, "cifar_etgan", "jax", "torch-bfloat16-compiled")


def _run(options: argparse.Namespace, arguments: list[str], workdir: Path, deadline: float) -> None:
    command = [*JAXSSL, *arguments, f"--workdir={workdir}"]
    with subprocess.Popen([*command, f"--data.source={options.source}"]) as training:
        try:
            training.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            training.terminate()  # It saves, and says how to resume.
    if training.returncode:
        sys.exit(training.returncode)


def _train(
    options: argparse.Namespace, config: str, small: list[str], deadline: float, steps: int = 0
) -> None:
    workdir = options.workdir / config
    flags = [*small, "--steps=3"] if options.small else [f"--steps={steps or options.steps}"]
    _run(options, [f"--config={config}", *flags], workdir, deadline)
    print(json.dumps(json.loads((workdir / "summary.json").read_text())))


def accuracy(options: argparse.Namespace) -> None:
    """CIFAR-10 with 4,000 labels, from --source, for --steps. Repeat it until it finishes."""
    _train(options, "cifar_etgan", _SMALL, time.monotonic() + _JOB_SECONDS)


def fast(options: argparse.Namespace) -> None:
    """cifar_fast from --source, wider and at larger batches, for --steps."""
    wider = ["--method.classifier.width=2", "--batch.labelled=64", "--batch.unlabelled=640"]
    began, steps = time.monotonic(), 3 if options.small else options.steps
    flags = ["--config=cifar_fast", f"--steps={steps}", *(_SMALL if options.small else wider)]
    _run(options, flags, options.workdir / f"cifar_fast_{steps}", began + _JOB_SECONDS)
    print(f"The whole command took {time.monotonic() - began:.0f} s.")


def mnist(options: argparse.Namespace) -> None:
    """The MNIST step against both PyTorch versions."""
    _speed(options, "mnist_etgan", "jax", "torch-bfloat16-compiled")


def every_method(options: argparse.Namespace) -> None:
    """Steps/s and the share of peak of each method, at its config's sizes."""
    methods.table(["moons_triplegan"] if options.small else methods.CONFIGS, seconds=3)


def rows(options: argparse.Namespace) -> None:
    """The other CIFAR-10 configs at the papers' sizes, for --steps. Repeat it until it finishes."""
    deadline = time.monotonic() + _JOB_SECONDS
    names = ["supervised", "sgan", "improved_gan", "ctgan", "triplegan", "fixmatch"]
    for name in ["ctgan"] if options.small else names:
        _train(options, f"cifar_{name}", batch_flags(4, 8, 4), deadline)


def zero_shot(options: argparse.Namespace) -> None:
    """The zero-shot step against PyTorch eager, then a whole run on the FLO folder --source."""
    compare(["--config=flo_wgran"] if options.small else CASES["flo-wgran"], ["jax"], seconds=3)
    began = time.monotonic()
    _train(options, "flo_wgran", [], began + _JOB_SECONDS, steps=shipped("flo_wgran").steps)
    print(f"The whole command took {time.monotonic() - began:.0f} s.")


def seeds(options: argparse.Namespace) -> None:
    """Ten MNIST draws in one program, from --source, against one in PyTorch eager."""
    sizes, steps = (_SMALL, 3) if options.small else (_PAPER, 3000)
    flags = [f"--data.source={options.source}", "--method.generated-from=0", *sizes]
    together = f"--together={2 if options.small else 10}", f"--seeds={2 if options.small else 10}"
    ours = measure("bench.sweep", "mnist_etgan", f"--steps={steps}", *together, *flags)
    twin = "--config=mnist_etgan", "--implementation=torch-eager", "--seconds=3"
    theirs = measure("bench.steps", *twin, *flags)["steps_per_second"]
    rate = ours["runs"] ** 2 * steps / ours["training_seconds"]  # Each run counts the shared time.
    print(f"{rate:.1f} steps/s over all draws: {rate / theirs:.1f}x PyTorch eager's {theirs:.1f}.")


def ablation(options: argparse.Namespace) -> None:
    """The CIFAR-10 ablation, from --source, for --steps. Repeat it until it finishes."""
    command = ["sweep", "etgan_ablation", "--config=cifar_etgan", "--seeds=1"]
    command += [*_SMALL, "--steps=3", "--variants=no_gan"] if options.small else []
    command += [] if options.small else [f"--steps={options.steps}"]
    _run(options, command, options.workdir / "ablation", time.monotonic() + _JOB_SECONDS)


JOBS = {
    job.__name__.replace("_", "-"): job
    for job in (
        check,
        cifar,
        cifar_compiled,
        fast,
        accuracy,
        every_method,
        rows,
        mnist,
        zero_shot,
        seeds,
        ablation,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.gpu",
        description=__doc__,
        epilog="\n".join(f"{name:16}{job.__doc__}" for name, job in JOBS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--source", default="tfds:cifar10")
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--workdir", type=Path, default=Path("runs/gpu_cifar"))
    options = parser.parse_args()
    JOBS[options.job](options)


if __name__ == "__main__":
    main()
