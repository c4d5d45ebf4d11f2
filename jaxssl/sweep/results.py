"""What a sweep's runs scored: a row for each run, and statistics for each variant."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxssl.data.tables import to_csv
from jaxssl.sweep.jobs import failure, finished_summary
from jaxssl.sweep.plan import Row, load_plan

# They would make the file differ between a sweep that was interrupted and one that was not.
_CIRCUMSTANCES = {
    *("steps_per_second", "compile_seconds", "wall_seconds", "resumed_from", "swept"),
    *("n_devices", "device", "feed", "jax_version"),
}


class Spread(NamedTuple):
    """Of some runs' values. One run has no deviation."""

    mean: float
    deviation: float | None
    values: list[float]


def spread(values: Sequence[float]) -> Spread | None:
    """With the sample deviation; None without values."""
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return Spread(float(np.mean(values)), deviation, list(values)) if values else None


class Scores(NamedTuple):
    """One row's runs."""

    row: Row
    summaries: dict[int, dict[str, Any]]  # Of those that have finished, by seed.
    causes: dict[int, str]  # Of those that have failed.

    def values(self, metric: str) -> dict[int, float]:
        """By seed."""
        return {k: s[metric] for k, s in self.summaries.items() if s.get(metric) is not None}


class Results(NamedTuple):
    """Of a whole sweep."""

    metrics: list[str]  # The main one first.
    rows: list[Scores]

    def difference(self, scores: Scores) -> Spread | None:
        """Of the main metric from the base variant's at the same point, seed by seed."""
        base = next(other for other in self.rows if other.row.point == scores.row.point)
        ours, theirs = (s.values(self.metrics[0]) for s in (scores, base))
        paired = [ours[seed] - theirs[seed] for seed in ours if seed in theirs]
        return None if base is scores else spread(paired)

    def failures(self) -> dict[str, list[str]]:
        """The runs that failed, by cause."""
        found: dict[str, list[str]] = {}
        for scores in self.rows:
            for seed, cause in scores.causes.items():
                found.setdefault(cause, []).append(f"{scores.row.folder}/seed{seed}")
        return found

    def csv(self) -> bytes:
        """A row for each run."""
        records = [
            {"variant": row.variant, **row.point, "seed": seed}
            | {"status": "finished" if seed in done else "failed" if seed in causes else "missing"}
            | {name: done.get(seed, {}).get(name) for name in self.metrics}
            | {k: v for k, v in done.get(seed, {}).items() if k not in _CIRCUMSTANCES}
            for row, done, causes in self.rows
            for seed in row.seeds
        ]
        header = list(dict.fromkeys(name for record in records for name in record))
        causes = (scores.causes.get(seed) for scores in self.rows for seed in scores.row.seeds)
        cells = ([*map(r.get, header), cause] for r, cause in zip(records, causes, strict=True))
        return to_csv([*header, "cause"], (["" if c is None else c for c in row] for row in cells))


def with_validation(metrics: Sequence[str]) -> list[str]:
    """Their twins on a validation split come first: whoever holds one out is tuning."""
    twins = (f"validation_{name.removeprefix('test_')}" for name in metrics)
    return list(dict.fromkeys([*twins, *metrics]))


def gather(workdir: Path) -> Results:
    """From the folders as they are now."""
    plan, rows = load_plan(workdir), []
    for row in plan.rows:
        paths = {seed: row.run(workdir, seed) for seed in row.seeds}
        found = {seed: finished_summary(p, row.steps, plan.metrics) for seed, p in paths.items()}
        causes = {
            seed: cause for seed, p in paths.items() if not found[seed] and (cause := failure(p))
        }
        rows.append(Scores(row, {seed: s for seed, s in found.items() if s}, causes))
    present = [name for name in with_validation(plan.metrics) if any(s.values(name) for s in rows)]
    results = Results(present or list(plan.metrics[:1]), rows)
    if results.metrics[0] == plan.metrics[0]:
        return results
    return results._replace(rows=[s._replace(row=s.row._replace(published=None)) for s in rows])
