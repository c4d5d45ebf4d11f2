"""Loading and streaming many image files: python -m bench.loading [COUNT ...]

The files are made-up 32x32 PNGs, stretched to 64x64, so that 200,000 are 2.5 GB and get streamed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from bench.commands import JAXSSL

_READ = (
    "import sys, time; from jaxssl.data.reading import *; began = time.perf_counter();"
    "read_source(Reading(source=sys.argv[1], size=(64, 64))); print(time.perf_counter() - began)"
)
_TRAIN = "--config cifar_supervised --data.size 64 64 --data.labels-per-class all --steps 800"
_TRAIN += " --method.whiten False --method.classifier.plan quick --method.classifier.width 0.1"
_TRAIN += " --batch.labelled 64 --data.feed stream"


def write_files(folder: Path, start: int, stop: int) -> None:
    rng = np.random.default_rng(start)
    for label in range(10):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
    for i in range(start, stop):
        pixels = rng.integers(256, size=(8, 8, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
        Image.fromarray(pixels).save(folder / str(i % 10) / f"{i}.png", compress_level=1)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.loading", description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[20_000, 200_000])
    parser.add_argument("--no-training", action="store_true")
    options = parser.parse_args()
    counts = sorted(options.counts)
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        for start, count in zip([0, *counts], counts, strict=False):
            write_files(data, start, count)
            environment = os.environ | {"XDG_CACHE_HOME": f"{scratch}/{count}"}
            first, again = (
                float(subprocess.check_output([sys.executable, "-c", _READ, data], env=environment))
                for _ in range(2)
            )
            print(f"{count} files: {first:.1f} s, then {again:.1f} s from the cache", flush=True)
        if options.no_training:
            return
        command = [*JAXSSL, *_TRAIN.split(), f"--data.source={data}"]
        began = time.perf_counter()
        training = subprocess.Popen([*command, f"--workdir={scratch}/run"], env=environment)
        _, status, usage = os.wait4(training.pid, 0)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        print(f"Streamed training: {time.perf_counter() - began:.0f} s, peak {peak:.2f} GB")
        sys.exit(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main()
