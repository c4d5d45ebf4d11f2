"""The `jaxssl` command. Without a subcommand, it trains."""

import argparse
import sys
from collections.abc import Sequence

from jaxssl import __version__
from jaxssl.cli import train
from jaxssl.cli.failures import reported
from jaxssl.cli.process import restart_with_tuned_allocator

_COMMANDS = {"train": train.main}
_OWN_FLAGS = "-h", "--help", "--version"


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="jaxssl",
        description="Semi-supervised GANs in JAX and Flax.",
        epilog="Start with: jaxssl train --config digits_etgan. See also: jaxssl train --help.",
    )
    parser.add_argument("command", choices=_COMMANDS, help="train: run or resume a config")
    parser.add_argument("--version", action="version", version=f"jaxssl {__version__}")
    if arguments and arguments[0].startswith("-") and arguments[0] not in _OWN_FLAGS:
        arguments.insert(0, "train")
    command = _COMMANDS[parser.parse_args(arguments[:1]).command]
    return reported(lambda: command(arguments[1:]))


def run() -> None:
    """The entry point of a process."""
    restart_with_tuned_allocator()
    sys.exit(main())


if __name__ == "__main__":
    run()
