"""`--config`, and the flags that override its fields."""

import argparse
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxssl.cli.process import configure_process
from jaxssl.config.files import find_config, load_config, shipped_configs

if TYPE_CHECKING:
    from jaxssl.config.experiment import Experiment

_OVERRIDES = """\
Every field of the config is a flag too, such as:
  --seed N  --steps N  --data.source SPEC  --data.labels-per-class N|all
  --batch.labelled N  --batch.unlabelled N  --batch.generated N  --method.weights.vat 0
To list them all with their values, pass --help together with --config."""


def experiment_parser(prog: str, description: str) -> argparse.ArgumentParser:
    """A parser with `--config`, to which a command adds its own options."""
    parser = argparse.ArgumentParser(
        prog,
        description=description,
        epilog=_OVERRIDES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
        allow_abbrev=False,
    )
    parser.add_argument("-h", "--help", action="store_true", help="show this text")
    shipped = ", ".join(shipped_configs())
    parser.add_argument("--config", metavar="FILE", help=f"a Python file, or one of: {shipped}")
    return parser


def parse_experiment(
    parser: argparse.ArgumentParser, argv: Sequence[str]
) -> tuple[argparse.Namespace, "Experiment"]:
    """The command's own options, and the config with all other flags applied to it."""
    options, overrides = parser.parse_known_args(argv)
    if options.help:
        parser.print_help()
        overrides = ["--help"]
        if not options.config:
            sys.exit(0)
    if not options.config:
        parser.error("--config is required, for example --config digits_etgan")
    options.config = find_config(options.config)
    configure_process()

    import tyro

    default = load_config(options.config)
    experiment = tyro.cli(
        type(default),
        default=default,
        args=overrides,
        prog=parser.prog,
        config=(tyro.conf.FlagConversionOff, tyro.conf.AvoidSubcommands),
    )
    return options, experiment
