"""Error against wall time: python -m bench.accuracy DATA CURVE --steps N ... [--seeds N ...]

Every point is a whole `jaxssl train` from empty caches, scored once on the test set. It is added
to accuracy.csv, in place of an earlier one, and the plot is drawn again. Without arguments, this
only draws.
"""

import argparse
import csv
import json
import tempfile
from itertools import groupby
from pathlib import Path

import numpy as np
from filelock import FileLock
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from bench import cifar
from bench.commands import JAXSSL, timed
from jaxssl.data.tables import to_csv

POINTS = Path(__file__).with_suffix(".csv")
PLOT = Path(__file__).parents[1] / "docs/time_to_accuracy.png"
_COLUMNS = "data", "curve", "steps", "seed", "seconds", "error"
_TITLES = {"mnist": "MNIST, 100 labels", "cifar": "CIFAR-10, 4,000 labels"}
_CURVES = {
    "fast": "The fast recipe",
    "alone": "The same on the labels alone",
    "fixmatch": "FixMatch",
    "etgan": "EnhancedTGAN",
}


def flags_of(data: str, curve: str) -> list[str]:
    """On CIFAR-10 the papers' methods get the narrow networks of `bench.cifar`."""
    if curve in ("fast", "alone"):
        return [f"--config={data}_fast", *["--method.unlabelled-from=1"] * (curve == "alone")]
    return [f"--config={data}_{curve}", *(cifar.ROWS[curve][1] if data == "cifar" else [])]


def read_points() -> list[tuple]:
    with POINTS.open() as file:
        rows = list(csv.reader(file))[1:]
    return [(*row[:2], *map(int, row[2:5]), float(row[5])) for row in rows]


def add_point(data: str, curve: str, steps: int, seed: int, overrides: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        flags = *flags_of(data, curve), f"--steps={steps}", f"--seed={seed}", *overrides
        seconds = timed(Path(folder), *JAXSSL, *flags, f"--workdir={folder}/run")
        error = json.loads(Path(folder, "run/summary.json").read_text())["test_error"]
    point = data, curve, steps, seed, round(seconds), round(error, 2)
    print(*point, flush=True)
    with FileLock(Path(tempfile.gettempdir(), "jaxssl-accuracy.lock")):
        others = [other for other in read_points() if other[:4] != point[:4]]
        POINTS.write_bytes(to_csv(_COLUMNS, sorted([*others, point])))


def draw() -> None:
    """A point is the mean over its seeds."""
    figure, points = Figure(figsize=(9, 3.6), layout="constrained"), read_points()
    for axes, (data, title) in zip(figure.subplots(1, 2), _TITLES.items(), strict=True):
        for curve, label in _CURVES.items():
            own = groupby((p for p in points if p[:2] == (data, curve)), key=lambda p: p[2])
            means = [np.mean([p[4:] for p in runs], axis=0) for _, runs in own]
            seconds, errors = np.reshape(means, (-1, 2)).T
            axes.loglog(seconds / 60, errors, "o-", label=label)
        axes.set(title=title, xlabel="Minutes, whole command", ylabel="Test error, %")
        for axis, ticks in (
            (axes.xaxis, (0.5, 1, 2, 5, 10, 20, 40)),
            (axes.yaxis, (1, 2, 3, 5, 10, 15, 20, 30, 40)),
        ):
            low, high = axis.get_view_interval()
            axis.set_ticks([tick for tick in ticks if low <= tick <= high])
            axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(PLOT, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.accuracy", description=__doc__, epilog="Other flags go to `train`."
    )
    parser.add_argument("data", nargs="?", choices=_TITLES)
    parser.add_argument("curve", nargs="?", choices=_CURVES, default="fast")
    parser.add_argument("--steps", type=int, nargs="+", default=[])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options, overrides = parser.parse_known_args()
    if bool(options.data) != bool(options.steps):
        parser.error("DATA and --steps go together")
    for steps in options.steps:
        for seed in options.seeds:
            add_point(options.data, options.curve, steps, seed, overrides)
    draw()


if __name__ == "__main__":
    main()
