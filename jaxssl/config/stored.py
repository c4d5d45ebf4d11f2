"""Settings as JSON. Types are stored by class name, never by pickle or module path."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import flax.linen as nn

from jaxssl import methods, nets
from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Data, Description
from jaxssl.errors import UserError
from jaxssl.types import BatchSizes

# These class names are part of the run format: renaming one needs a migration.
_KNOWN = {cls.__name__: cls for cls in (Experiment, Data, Description, BatchSizes)} | {
    name: getattr(package, name) for package in (methods, nets) for name in package.__all__
}


def to_json(value: Any) -> Any:
    """Nested dataclasses as dictionaries, each with its "type"."""
    if dataclasses.is_dataclass(value):
        skipped = ("parent", "name") if isinstance(value, nn.Module) else ()
        names = [field.name for field in dataclasses.fields(value) if field.name not in skipped]
        return {"type": type(value).__name__} | {n: to_json(getattr(value, n)) for n in names}
    if isinstance(value, tuple | list):
        return [to_json(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise UserError(
        f"the setting {value!r} cannot be stored in config.json.\n"
        "Use numbers, strings, tuples and dataclasses of them."
    )


def from_json(value: Any, own_types: Iterable[type] = ()) -> Any:
    """The inverse of `to_json`. `own_types` are the classes that a config file defined."""
    types = _types(own_types)

    def build(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(build, value))
        if not isinstance(value, dict):
            return value
        # A class of the user's may share its name with one of ours.
        cls = types.get(value["type"])
        if not cls or value.keys() - {"type", *cls.__dataclass_fields__}:
            raise UserError(
                f"the run uses {value['type']}, which is not part of jaxssl.\n"
                "Pass --config with the file that defines it or, in Python, own_types."
            )
        return cls(**{k: build(v) for k, v in value.items() if k != "type"})

    return build(value)


def _types(own_types: Iterable[type]) -> dict[str, Any]:
    return _KNOWN | {cls.__name__: cls for cls in own_types}


def types_in(value: Any) -> list[type]:
    """The class of every dataclass in some settings."""
    if not dataclasses.is_dataclass(value):
        return []
    fields = (getattr(value, field.name) for field in dataclasses.fields(value))
    return [type(value), *(cls for field in fields for cls in types_in(field))]


def with_defaults(stored: Any, own_types: Sequence[type] = ()) -> Any:
    """Fill in the fields that were added since `stored` was written, as `from_json` does."""
    if not isinstance(stored, dict):
        return stored
    cls = _types(own_types).get(stored.get("type", ""))
    fields = dataclasses.fields(cls) if cls else ()
    added = [f for f in fields if f.name not in stored and f.name not in ("parent", "name")]
    defaults = {f.name: to_json(f.default) for f in added if f.default is not dataclasses.MISSING}
    return {name: with_defaults(v, own_types) for name, v in stored.items()} | defaults


def flattened(stored: Any, path: str = "") -> dict[str, Any]:
    """Every stored field, by its flag's name."""
    if not isinstance(stored, dict):
        return {path: stored}
    parts = (flattened(v, _join(path, name)) for name, v in stored.items() if name != "type")
    return {flag: value for part in parts for flag, value in part.items()}


def _join(path: str, name: str) -> str:
    return f"{path}.{name}".removeprefix(".").replace("_", "-")


def differences(old: Any, new: Any, path: str = "") -> dict[str, tuple[Any, Any]]:
    """The old and new value of every stored field that differs, by its flag's name."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {} if old == new else {path: (old, new)}
    if old.get("type") != new.get("type"):
        return {path: (old.get("type"), new.get("type"))}
    found: dict[str, tuple[Any, Any]] = {}
    for name in old | new:
        found |= differences(old.get(name), new.get(name), _join(path, name))
    return found
