"""From a sweep and a command's flags to its runs, and sweep.json, which lists them."""

import itertools
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from jaxssl.config.experiment import Experiment
from jaxssl.config.stored import flattened, to_json
from jaxssl.config.sweep import Sweep, changed
from jaxssl.data.folders import OUTPUT_MARK
from jaxssl.errors import UserError, about
from jaxssl.train import folder as runs

MOST_RUNS = 10_000
RESULTS, MARKDOWN, LATEX, PLOT = "results.csv", "table.md", "table.tex", "results.png"


class Row(NamedTuple):
    """A variant at one point of the grid. Each of its seeds is a run."""

    variant: str
    point: dict[str, Any]  # By flag.
    seeds: list[int]
    steps: int
    published: float | None

    @property
    def folder(self) -> str:
        """Below the sweep's."""
        parts = self.variant, *(f"{a.rpartition('.')[2]}={v}" for a, v in self.point.items())
        return re.sub(r"[^\w.,=+-]+", "_", ",".join(parts))

    def run(self, workdir: Path, seed: int) -> Path:
        """The folder of one seed."""
        return workdir / self.folder / f"seed{seed}"


class Plan(NamedTuple):
    """What sweep.json holds."""

    metrics: Sequence[str]
    rows: list[Row]

    def save(self, workdir: Path) -> None:
        """Into a folder that holds this sweep already, or nothing under a sweep's names."""
        if not (workdir / runs.SWEEP).exists():
            for name in (RESULTS, MARKDOWN, LATEX, PLOT, runs.REPORT, runs.CONFIG, runs.ROUNDS):
                if (workdir / name).exists():
                    raise UserError(
                        f"{workdir} holds {name}, but `jaxssl sweep` did not make it.\n"
                        "Pass another --workdir."
                    )
        stored = {"metrics": self.metrics, "rows": [row._asdict() for row in self.rows]}
        runs.write_json(workdir / runs.SWEEP, {"format_version": runs.FORMAT_VERSION} | stored)
        runs.write_whole(workdir / OUTPUT_MARK, b"")


def load_plan(workdir: Path) -> Plan:
    """That of the last command."""
    stored = runs.read_versioned(workdir / runs.SWEEP)
    return Plan(stored["metrics"], [Row(**row) for row in stored["rows"]])


def expand(
    sweep: Sweep, overridden: Callable[[Experiment], Experiment], flags: Collection[str]
) -> list[tuple[Row, Experiment]]:
    """Each row with its first seed's experiment. An axis among the `flags` has just that value."""
    grid = {axis.replace("_", "-"): values for axis, values in sweep.grid.items()}
    bases = {name: overridden(variant.experiment) for name, variant in sweep.variants.items()}
    given = flattened(to_json(next(iter(bases.values()))))
    grid |= {axis: [given[axis]] for axis in grid if axis in flags and axis in given}
    points = list(itertools.islice(itertools.product(*grid.values()), MOST_RUNS + 1))
    if len(points) * len(bases) * sweep.seeds > MOST_RUNS:
        raise UserError(f"the sweep has over {MOST_RUNS} runs.\nUse fewer seeds or grid values.")
    found: dict[str, tuple[Row, Experiment]] = {}
    for values, (name, base) in itertools.product(points, bases.items()):
        point = dict(zip(grid, values, strict=True))
        with about(f"variant {name}"):
            experiment = changed(changed(base, point), sweep.variants[name].changes)
            replace(experiment, seed=experiment.seed + sweep.seeds - 1)  # Checks the last seed.
        seeds = list(range(experiment.seed, experiment.seed + sweep.seeds))
        key = (name, *map(_hashable, values)) if grid else name
        shown = {axis: _shown(value) for axis, value in point.items()}
        row = Row(name, shown, seeds, experiment.steps, sweep.published.get(key))
        if found.setdefault(row.folder.casefold(), (row, experiment))[0] is not row:
            raise UserError(f"two rows would share the folder {row.folder}.\nRename or drop one.")
    return list(found.values())


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _shown(value: Any) -> Any:
    if isinstance(stored := to_json(value), dict):
        raise UserError(
            f"the grid holds a {stored['type']}.\nUse plain values, or make it a variant."
        )
    return " ".join(map(str, stored)) if isinstance(stored, list) else stored
