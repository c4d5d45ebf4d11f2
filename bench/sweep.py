"""A sweep's time against its training: python -m bench.sweep [CONFIG [--FLAG=VALUE ...]]

By default, 10 seeds of digits_etgan. Start-up is the whole of a two-step `jaxssl train` of the
same config. Both start from an empty compilation cache.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(folder: Path, *arguments: str) -> float:
    """The seconds of a command that has `folder` for its results and its caches."""
    caches = {"JAX_COMPILATION_CACHE_DIR": f"{folder}/xla", "XDG_CACHE_HOME": f"{folder}/cache"}
    command = [sys.executable, "-m", "jaxssl.main", *arguments, f"--workdir={folder}/out"]
    began = time.perf_counter()
    subprocess.run(command, env=os.environ | caches, stdout=sys.stderr, check=True)
    return time.perf_counter() - began


def main(config: str = "digits_etgan", *flags: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        wall = timed(Path(scratch, "sweep"), "sweep", config, "--seeds=10", *flags)
        summaries = [
            json.loads(p.read_text()) for p in Path(scratch).glob("*/out/*/*/summary.json")
        ]
        source = [flag for flag in flags if flag.startswith("--data.source=")]
        short = "--steps=2", "--save-every=2", *source
        start_up = timed(Path(scratch, "one"), "train", f"--config={config}", *short)
    steps = sum(summary["steps"] for summary in summaries)
    training = sum(summary["steps"] / summary["steps_per_second"] for summary in summaries)
    result = {"runs": len(summaries), "wall_seconds": wall, "training_seconds": training}
    result |= {"start_up_seconds": start_up, "ratio": wall / (training + start_up)}
    print(json.dumps(result | {"steps_per_second": steps / wall}))


if __name__ == "__main__":
    if {"-h", "--help"} & set(sys.argv):
        sys.exit(__doc__)
    main(*sys.argv[1:])
