"""`--config`, and the flags that override its fields."""

import argparse
import difflib
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from jaxssl.cli.process import configure_process
from jaxssl.config.files import find_config, load_config, shipped_configs
from jaxssl.errors import UserError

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

    from jaxssl.config.stored import flattened, to_json

    default = load_config(options.config)
    known = [*flattened(to_json(default)), *vars(options)]
    refuse_unknown(options.config.stem, by_flag(overrides), known)
    experiment = overridden(default, overrides, parser.prog)
    _mention_idle_batches(default, experiment)
    return options, experiment


def overridden(default: "Experiment", arguments: Sequence[str], prog: str) -> "Experiment":
    """With the values that the flags give."""
    if not arguments:
        return default

    import tyro

    settings = tyro.conf.FlagConversionOff, tyro.conf.AvoidSubcommands
    return tyro.cli(type(default), default=default, args=arguments, prog=prog, config=settings)


def by_flag(arguments: Sequence[str]) -> dict[str, list[str]]:
    """Each flag's words, itself first, by its name."""
    found: dict[str, list[str]] = {}
    words = None
    for argument in arguments:
        if argument.startswith("--"):
            words = found[argument[2:].partition("=")[0].replace("_", "-")] = []
        if words is None:
            raise UserError(f"{argument!r} belongs to no flag.\nAdd --help to list them.")
        words.append(argument)
    return found


def _mention_idle_batches(default: "Experiment", experiment: "Experiment") -> None:
    """Not an error, so that one set of flags serves a comparison of several methods."""
    from jaxssl.methods.base import generator_kind

    method, sizes = experiment.method, experiment.batch
    larger = replace(sizes, unlabelled=2 * sizes.unlabelled)
    before, after = (
        [stream.size for stream in method.streams(s).values()] for s in (sizes, larger)
    )
    for name, used in {"unlabelled": before != after, "generated": generator_kind(method)}.items():
        if not used and getattr(sizes, name) != getattr(default.batch, name):
            note = f"{method.name()} uses no {name} batch, so --batch.{name} has no effect."
            print(note, file=sys.stderr)


def refuse_unknown(config: str, flags: Iterable[str], known: list[str]) -> None:
    """tyro would refuse them too, but at length, and without knowing the command's own flags."""
    for name in flags:
        if name not in known:
            close = [flag for flag in known if flag.endswith(f".{name}")]
            close = close or difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean --{close[0]}? " if close else ""
            raise UserError(f"{config} has no flag --{name}.\n{hint}Add --help to list them all.")
