"""The `jaxssl` command. Without a subcommand, it trains."""

import argparse
import os
import sys
from collections.abc import Sequence

from jaxssl import KEEP_STARTS, __version__
from jaxssl.cli import evaluate, export, features, fit, predict, report, sample, sweep, train
from jaxssl.cli.failures import reported
from jaxssl.cli.process import restart_with_tuned_allocator

_COMMANDS = {
    "fit": (fit.main, "label your images, as in: jaxssl fit photos --workdir runs/photos"),
    "predict": (predict.main, "label more images with a trained model"),
    "report": (report.main, "write a page about a run or a sweep"),
    "export": (export.main, "write a self-contained model, as StableHLO or ONNX"),
    "features": (features.main, "write a pretrained backbone's features of images"),
    "train": (train.main, "run or resume a config, as in: jaxssl train --config digits_etgan"),
    "sweep": (sweep.main, "make a table over seeds, as in: jaxssl sweep digits_ablation"),
    "eval": (evaluate.main, "score a run's classifier and its samples"),
    "sample": (sample.main, "draw from a run's generator"),
}
_OWN_FLAGS = "-h", "--help", "--version"


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="jaxssl",
        description="Semi-supervised GANs in JAX and Flax. Each command has its own --help.",
        epilog="\n".join(f"  {name:10}{text}" for name, (_, text) in _COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=_COMMANDS, metavar="COMMAND", help="one of those below")
    parser.add_argument("--version", action="version", version=f"jaxssl {__version__}")
    if arguments and arguments[0].startswith("-") and arguments[0] not in _OWN_FLAGS:
        arguments.insert(0, "train")
    command, _ = _COMMANDS[parser.parse_args(arguments[:1]).command]
    return reported(lambda: command(arguments[1:]))


def run() -> None:
    """The entry point of a process."""
    restart_with_tuned_allocator()
    os.environ.setdefault(KEEP_STARTS, "1")  # Only here is it known what code has run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(main())


if __name__ == "__main__":
    run()
