"""Finding and running config files."""

import difflib
import importlib.util
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxssl.errors import UserError

if TYPE_CHECKING:
    from jaxssl.config.experiment import Experiment
    from jaxssl.config.sweep import Sweep

_ADVICE = "A config is a Python file whose build() returns an Experiment."
files_run: set[Path] = set()  # By this process.


def shipped_configs(kind: str = "") -> dict[str, Path]:
    """By name; `kind` is a subfolder. They lie in a wheel's package, and beside a checkout's."""
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted((folder / kind).glob("*.py"))}


def find_config(spec: str) -> Path:
    """A file, or a shipped config given as NAME, NAME.py or configs/NAME.py."""
    return _find(spec, "config", shipped_configs(), shipped_configs())


def find_sweep(spec: str) -> Path:
    """Likewise a sweep. A config serves as a sweep of one variant."""
    sweeps = shipped_configs("sweeps")
    return _find(spec, "sweep", sweeps | shipped_configs(), sweeps)


def _find(spec: str, kind: str, known: dict[str, Path], listed: Iterable[str]) -> Path:
    path = Path(spec).expanduser()
    if path.is_file():
        return path
    if path.stem in known and path.parent.as_posix() in (".", "configs", "configs/sweeps"):
        return known[path.stem]
    close = difflib.get_close_matches(path.stem, known, n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise UserError(
        f"there is no {kind} {spec}.\n{hint}Pass a file or one of: {', '.join(listed)}."
    )


def load_config(path: Path) -> "Experiment":
    """Run the file and call its `build()`."""
    from jaxssl.config.experiment import Experiment

    if not isinstance(experiment := _built(path), Experiment):
        raise UserError(f"{path} builds no experiment.\n{_ADVICE}")
    return experiment


def load_sweep(path: Path, config: str | None = None) -> "Sweep":
    """Run the file and call its `build()`, or `build(config)` if that is given."""
    from jaxssl.config.experiment import Experiment
    from jaxssl.config.sweep import Sweep, Variant

    built = _built(path, *filter(None, [config]))
    if isinstance(built, Experiment):
        metrics = "zsl_accuracy", "gzsl_h", "test_error"  # A table shows those that the runs have.
        return Sweep(variants={built.method.name(): Variant(built)}, metrics=metrics)
    if not isinstance(built, Sweep):
        raise UserError(f"{path} builds no sweep.\nIts build() must return a Sweep.")
    return built


def _built(path: Path, *arguments: str) -> Any:
    spec = importlib.util.spec_from_file_location(f"jaxssl_config_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise UserError(f"{path} is not a .py file.\n{_ADVICE}")
    files_run.add(path.absolute())
    # Dataclasses and the flag parser look up the module of a method that the file defines.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        return module.build(*arguments) if hasattr(module, "build") else None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == spec.origin]
        if arguments and not lines and isinstance(error, TypeError):
            raise UserError(f"{path} takes no base config.\nLeave out --config.") from None
        kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
        raise UserError(f"{path}{''.join(lines[-1:])}: {kind}{error}") from None


def shipped(name: str) -> Any:
    """The experiment of a shipped config or a file, for another config or a sweep to start from."""
    return load_config(shipped_configs().get(name) or find_config(name))
