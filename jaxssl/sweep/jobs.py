"""A job: some seeds of one row, trained, drawn and judged. Any executor can call one."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import load_sweep
from jaxssl.config.stored import from_json, types_in
from jaxssl.data.reading import Reading, read_source
from jaxssl.data.splits import Source
from jaxssl.errors import HostLost, Stopped, UserError
from jaxssl.train import hosts
from jaxssl.train.folder import SUMMARY, extend_summaries, read_json, write_whole

FAILURE = "failure.txt"  # In a run's folder: why its last attempt failed.
JUDGED = "sample_accuracy", "frechet_distance", "variety"
_SWEPT = "swept"  # In a summary: all that a job does is done. "judged" if that included samples.


@dataclass(frozen=True, kw_only=True)
class Job:
    """It carries its settings, so editing the sweep file does not change a job that waits."""

    settings: dict[str, Any]
    folders: dict[int, Path]  # By seed. Several run in one program.
    judged: bool
    file: Path  # Of the sweep, which may define classes of its own.
    config: str | None

    def __call__(self) -> None:
        """Failures are written to the runs' folders. Only a signal or a lost host raises."""
        from jaxssl.train.loop import train, train_together

        with self._recording(*self.folders.values()):
            base = from_json(self.settings, _own_types(self.file, self.config))
            runs = {path: replace(base, seed=seed) for seed, path in self.folders.items()}
            source = source_of(reading_of(base))
            if len(runs) > 1:
                outcomes = train_together(runs, source)
            else:
                outcomes = {path: train(e, path, source, quiet=True) for path, e in runs.items()}
            for path, outcome in outcomes.items():
                with self._recording(path), hosts.alone():
                    if isinstance(outcome, UserError):
                        raise outcome
                    if outcome.summary:  # Not on a host that follows.
                        self._complete(path, outcome, source)

    def _complete(self, path: Path, result: Any, source: Source) -> None:
        from jaxssl.methods.base import generator_kind
        from jaxssl.quality.evaluation import jury_of
        from jaxssl.report.figures import draw_figures

        draw_figures(path, result.model, result.dataset)
        scores: dict[str, Any] = {_SWEPT: "judged" if self.judged else "drawn"}
        if self.judged and generator_kind(result.model.method):
            try:
                scores |= jury_of(source).verdict(result.model)
            except Stopped:
                raise
            except UserError as error:
                scores["samples_left_out"] = str(error)
        extend_summaries([path], scores)
        (path / FAILURE).unlink(missing_ok=True)

    @contextmanager
    def _recording(self, *folders: Path) -> Iterator[None]:
        try:
            yield
        except (Stopped, HostLost):
            raise
        except Exception as error:
            cause = str(error)
            if not isinstance(error, UserError):
                cause = f"{type(error).__name__}: {error}\n\n{traceback.format_exc()}"
            if hosts.leads():
                record_failure(folders, cause)


def record_failure(folders: Sequence[Path], cause: str) -> None:
    """For the table, which shows its first line."""
    for folder in folders:
        write_whole(folder / FAILURE, cause.encode(errors="backslashreplace"))


def failure(folder: Path) -> str | None:
    """The first line of what `record_failure` wrote."""
    path = folder / FAILURE
    return path.read_text(encoding="utf-8").partition("\n")[0] if path.exists() else None


def finished_summary(folder: Path, steps: int, metrics: Sequence[str]) -> dict[str, Any] | None:
    """The summary, if a job has nothing left to do for a run of this length."""
    summary = read_json(folder / SUMMARY) if (folder / SUMMARY).exists() else {}
    enough = ("judged",) if needs_judge(metrics) else ("judged", "drawn")
    return summary if summary.get(_SWEPT) in enough and summary["steps"] == steps else None


def needs_judge(metrics: Sequence[str]) -> bool:
    """Whether any of them scores samples."""
    return bool(set(metrics) & set(JUDGED))


def reading_of(experiment: Experiment) -> Reading:
    """The part of its data's settings that decides the source."""
    data = asdict(experiment.data)
    return Reading(**{field.name: data[field.name] for field in fields(Reading)})


source_of = lru_cache(1)(read_source)


@cache
def _own_types(file: Path, config: str | None) -> list[type]:
    """The same classes for every job of a process, so that the jobs share compilations."""
    variants = load_sweep(file, config).variants.values()
    return [
        cls for v in variants for s in (v.experiment, *v.changes.values()) for cls in types_in(s)
    ]
