"""Arguments of the commands that work on a run folder."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxssl.cli.process import configure_process
from jaxssl.config.files import find_config, load_config
from jaxssl.errors import UserError

if TYPE_CHECKING:
    from jaxssl.data.reading import Reading


def user_path(text: str) -> Path:
    """A path, in which ~ is the home folder."""
    return Path(text).expanduser()


def positive(text: str) -> int:
    """A whole number from 1 on."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def seed(text: str) -> int:
    """A whole number that fits 32 bits."""
    if not 0 <= int(text) < 2**32:
        raise ValueError(text)
    return int(text)


def run_parser(command: str, description: str) -> argparse.ArgumentParser:
    """A parser whose first argument is the folder of `train` or `fit`."""
    parser = argparse.ArgumentParser(f"jaxssl {command}", description=description)
    parser.add_argument("folder", type=user_path, metavar="DIR", help="of `train` or `fit`")
    parser.add_argument("--config", metavar="FILE", help="if it defines the run's own method")
    return parser


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    """The flags that settle what a source leaves ambiguous, named as in `train`."""
    parser.add_argument(
        "--data.layout",
        dest="layout",
        choices=["auto", "nhwc", "nchw"],
        default="auto",
        help="where an array's channels are",
    )
    parser.add_argument("--data.encoding", dest="encoding", metavar="NAME", help="of a CSV table")


def reading(options: argparse.Namespace, **more: Any) -> "Reading":
    """How to read the command's DATA."""
    from jaxssl.data.reading import Reading

    return Reading(source=options.data, layout=options.layout, encoding=options.encoding, **more)


def require_output(out: Path, data: str | None = None) -> None:
    """Refuse, before any work, a file to write that is a folder or the command's own input."""
    if out.is_dir():
        raise UserError(f"--out {out} is a folder.\nName a file.")
    if data and out.exists() and user_path(data).exists() and out.samefile(user_path(data)):
        raise UserError(f"--out {out} would overwrite the input.\nName another file.")


def own_types(options: argparse.Namespace) -> list[type]:
    """Set the process up, and give the classes that `--config` uses."""
    configure_process()

    from jaxssl.config.stored import types_in

    return types_in(load_config(find_config(options.config))) if options.config else []
