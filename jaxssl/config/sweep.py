"""A table of runs: named variants, times a grid, times seeds."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jaxssl.config.experiment import Experiment
from jaxssl.errors import UserError, require_range

Changes = Mapping[str, Any]  # Values by the dotted path of their field: {"method.weights.vat": 0}.
_NAME = re.compile(r"\w[\w .+*-]{0,59}")


@dataclass(frozen=True)
class Variant:
    """An experiment, and the changes that make the variant. Flags do not override those."""

    experiment: Experiment
    changes: Changes = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """What a sweep file's `build()` returns."""

    variants: Mapping[str, Variant]
    """The first is the base, from which the others' paired differences are taken."""
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Values by field. Every variant runs at every combination."""
    seeds: int = 3
    metrics: tuple[str, ...] = ("test_error",)
    """Keys of summary.json, the main one first. "sample_accuracy" calls in a judge."""
    published: Mapping[Any, float] = field(default_factory=dict)
    """The main metric in a paper, by variant or by (variant, each value of the grid)."""

    def __post_init__(self) -> None:
        require_range(self, "seeds", low=1)
        if not (self.variants and self.metrics and all(map(len, self.grid.values()))):
            raise UserError("a sweep needs a variant, a metric, and values for each axis.")
        for name, variant in self.variants.items():
            if not _NAME.fullmatch(name) or not isinstance(variant, Variant):
                raise UserError(
                    f"cannot use the variant {name!r}.\nGive a Variant, under a name of up to 60 "
                    "letters, digits, spaces and the signs _ . + * -."
                )
            if "seed" in {*variant.changes, *self.grid}:
                raise UserError("a sweep sets the seed itself.\nUse `seeds`, and --seed to start.")


def changed(settings: Any, changes: Changes, within: str = "") -> Any:
    """A copy with these changes, all made at once so that checks see only the result."""
    own: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    names = list(getattr(settings, "__dataclass_fields__", ()))
    for path, value in changes.items():
        name, _, rest = path.replace("-", "_").partition(".")
        if name not in names:
            raise UserError(
                f"there is no setting {within}{path}.\n"
                f"{type(settings).__name__} has: {', '.join(names) or 'no fields'}."
            )
        if rest:
            nested.setdefault(name, {})[rest] = value
        else:
            own[name] = tuple(value) if isinstance(value, list) else value
    for name, below in nested.items():
        own[name] = changed(own.get(name, getattr(settings, name)), below, f"{within}{name}.")
    return dataclasses.replace(settings, **own)
