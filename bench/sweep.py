"""A sweep's time against its training: python -m bench.sweep [CONFIG [--FLAG=VALUE ...]]

By default, 10 seeds of digits_etgan. Start-up is the whole of a two-step `jaxssl train` of the
same config. Both start from an empty compilation cache.
"""

import json
import sys
import tempfile
from pathlib import Path

from bench.commands import JAXSSL, timed


def main(config: str = "digits_etgan", *flags: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:

        def cold(name: str, *arguments: str) -> float:
            folder = Path(scratch, name)
            return timed(folder, *JAXSSL, *arguments, f"--workdir={folder}/out")

        wall = cold("sweep", "sweep", config, "--seeds=10", *flags)
        summaries = [
            json.loads(p.read_text()) for p in Path(scratch).glob("*/out/*/*/summary.json")
        ]
        source = [flag for flag in flags if flag.startswith("--data.source=")]
        short = "--steps=2", "--save-every=2", *source
        start_up = cold("one", "train", f"--config={config}", *short)
    steps = sum(summary["steps"] for summary in summaries)
    training = sum(summary["steps"] / summary["steps_per_second"] for summary in summaries)
    result = {"runs": len(summaries), "wall_seconds": wall, "training_seconds": training}
    result |= {"start_up_seconds": start_up, "ratio": wall / (training + start_up)}
    print(json.dumps(result | {"steps_per_second": steps / wall}))


if __name__ == "__main__":
    if {"-h", "--help"} & set(sys.argv):
        sys.exit(__doc__)
    main(*sys.argv[1:])
