"""Every command on shapes that nothing was tuned to: python -m bench.width [CASE ...]

The data is random pixels. Each case starts from empty caches, and each command is a new process.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.commands import JAXSSL, timed
from bench.compare import batch_flags, measure


class Case(NamedTuple):
    shape: tuple[int, int, int]
    classes: int
    images: int
    batch: tuple[int, int, int] = (16, 64, 30)


CASES = {
    "tuned": Case((28, 28, 1), 10, 60_000),
    "odd": Case((28, 28, 3), 2, 3000, (13, 57, 23)),
    "wide": Case((48, 80, 3), 10, 3000),
    "classes": Case((64, 64, 1), 100, 5000),
    "many": Case((28, 28, 1), 10, 600_000),
}
_TEST_IMAGES, _TIMED_STEPS, _FIT_STEPS = 1000, 12, 30
_ESTIMATOR = f"""
import sys, numpy, jaxssl
data = numpy.load(sys.argv[1])
model = jaxssl.SemiSupervisedClassifier("pixels", steps={_FIT_STEPS})
model.fit(data["x_train"], data["y_train"]).predict(data["x_test"])
"""


def write_data(case: Case, folder: Path) -> tuple[str, str]:
    """The paths of a set with all its labels, and of one with five a class."""
    rng, y = np.random.default_rng(0), np.arange(case.images) % case.classes
    x = rng.integers(256, size=(case.images, *case.shape), dtype=np.uint8)
    rest = {"x_train": x, "x_test": x[:_TEST_IMAGES], "y_test": y[:_TEST_IMAGES]}
    np.savez(folder / "all.npz", y_train=y, **rest)
    np.savez(
        folder / "few.npz", y_train=np.where(np.arange(len(y)) < 5 * case.classes, y, -1), **rest
    )
    return f"{folder}/all.npz", f"{folder}/few.npz"


def column(case: Case, config: str, folder: Path) -> dict[str, str]:
    """What one case measures, by row."""
    (full, few), run = write_data(case, folder), folder / "run"
    flags = [f"--config={config}", f"--data.source={full}", *batch_flags(*case.batch)]
    flags += ["--data.labels-per-class=5", "--method.generated-from=0"]
    train = *JAXSSL, "train", *flags, "--log-every=1", f"--save-every={_TIMED_STEPS}"

    def to_first_step(workdir: Path, steps: int) -> float:
        log = workdir / "metrics.jsonl"
        arguments = *train, f"--steps={steps}", f"--workdir={workdir}"
        return timed(folder, *arguments, until=lambda: log.exists() and log.stat().st_size > 0)

    seconds = {"`train` to the end of step 1, cold": to_first_step(folder / "cold", 2)}
    began = time.perf_counter()
    seconds["The same, cached"] = start = to_first_step(run, _TIMED_STEPS)
    whole = time.perf_counter() - began
    rate = json.loads((run / "summary.json").read_text())["steps_per_second"]
    seconds["Its checkpoint, test score and figures"] = whole - start - (_TIMED_STEPS - 1) / rate
    commands = {
        "`eval`, which trains its judge": ("eval", run),
        "`sample`": ("sample", run, f"--out={folder}/samples.png"),
        "`report`": ("report", run),
        "`predict`": ("predict", run, full, f"--out={folder}/labels.csv"),
        "`export` to ONNX": ("export", run, f"--out={folder}/model.onnx"),
        f"`fit --steps {_FIT_STEPS}`": (
            *("fit", few, "--recipe=pixels", f"--steps={_FIT_STEPS}", f"--workdir={folder}/fit"),
        ),
    }
    seconds |= {name: timed(folder, *JAXSSL, *map(str, c)) for name, c in commands.items()}
    seconds["The estimator, likewise"] = timed(folder, sys.executable, "-c", _ESTIMATOR, few)
    seconds["`--help`"] = timed(folder, *JAXSSL, "--help")
    gflop = measure("bench.work", *flags)["step_gflop"]
    return {
        "Images": "{:,} of {}x{}x{}".format(case.images, *case.shape),
        "Classes": str(case.classes),
        "Batches": "/".join(map(str, case.batch)),
        "Steps/s": f"{rate:.3g}",
        "Milliseconds a GFLOP": f"{1000 / rate / gflop:.1f}",
    } | {name: f"{value:.1f} s" for name, value in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.width", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--config", default="mnist_etgan", help="of EnhancedTGAN")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)}")
    columns = {}
    for name in options.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            columns[name] = column(CASES[name], options.config, Path(folder))
    print("| |", " | ".join(f"`{name}`" for name in columns), "|")
    print("|---" * (1 + len(columns)) + "|")
    for row in columns[name]:
        print(f"| {row} |", " | ".join(found[row] for found in columns.values()), "|")


if __name__ == "__main__":
    main()
