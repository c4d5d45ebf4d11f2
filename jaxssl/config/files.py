"""Finding and running config files."""

import difflib
import importlib.util
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxssl.errors import UserError

if TYPE_CHECKING:
    from jaxssl.config.experiment import Experiment


def shipped_configs() -> dict[str, Path]:
    """By name. They lie inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def find_config(spec: str) -> Path:
    """A file, or a shipped config given as NAME, NAME.py or configs/NAME.py."""
    path, known = Path(spec).expanduser(), shipped_configs()
    if path.is_file():
        return path
    if path.stem in known and path.parent in (Path(), Path("configs")):
        return known[path.stem]
    close = difflib.get_close_matches(path.stem, known, n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise UserError(f"there is no config {spec}.\n{hint}Pass a file or one of: {', '.join(known)}.")


def load_config(path: Path) -> "Experiment":
    """Run the file and call its `build()`."""
    from jaxssl.config.experiment import Experiment

    advice = "A config is a Python file whose build() returns an Experiment."
    spec = importlib.util.spec_from_file_location(f"jaxssl_config_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise UserError(f"{path} is not a .py file.\n{advice}")
    # Dataclasses and the flag parser look up the module of a method that the file defines.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        experiment = module.build() if hasattr(module, "build") else None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == spec.origin]
        raise UserError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from None
    if not isinstance(experiment, Experiment):
        raise UserError(f"{path} builds no experiment.\n{advice}")
    return experiment


def shipped(name: str) -> Any:
    """The experiment of a shipped config, for another config to start from."""
    return load_config(shipped_configs()[name])
