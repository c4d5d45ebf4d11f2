"""The run folder: claiming it, and deciding whether a command continues the run in it."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jaxssl.config.experiment import Experiment
from jaxssl.config.stored import differences, flattened, to_json, types_in, with_defaults
from jaxssl.data.dataset import Description
from jaxssl.data.folders import OUTPUT_MARK
from jaxssl.errors import UserError, writing

FORMAT_VERSION = 1
CONFIG, METRICS, SUMMARY = "config.json", "metrics.jsonl", "summary.json"
CURVES, SAMPLES, BOUNDARY = "curves.png", "samples.png", "boundary.png"
FEATURES, QUALITY, ACCURACY = "features.png", "sample_quality.png", "accuracy.png"
FIGURES = CURVES, SAMPLES, BOUNDARY, FEATURES, QUALITY, ACCURACY
PLAN = "plan.json"  # What `fit` decided for a run.
ANSWERS = "typed_labels.csv"  # Those that the user gave `fit`, beside the labels in the data.
ROUNDS = "rounds.json"  # Makes a folder one of `fit`, whose runs lie in subfolders.
SWEEP = "sweep.json"  # Likewise for `sweep`.
REPORT = "report.html"

# None of these changes the result. The fingerprint stands in for where and how data is stored.
_MAY_CHANGE = {
    "devices",
    "log-every",
    "save-every",
    "data.feed",
    "data.source",
    "data.layout",
    "data.encoding",
    "data.backbone",
    "data.attributes",
    "dataset.attributes",
    "dataset.backbone",
    "dataset.location",
    "dataset.pixel-range",
    "dataset.resized",
    "dataset.scaling",
}


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one move, so that it is never seen half written."""
    draft = path.with_name(f".{path.name}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_json(path: Path, value: dict[str, Any]) -> None:
    """Write a JSON file whole."""
    text = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    write_whole(path, text.encode(errors="backslashreplace"))  # For file names that are not UTF-8.


def read_json(path: Path) -> Any:
    """Read a JSON file of a run folder."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {error}\nCheck that this is a run folder.") from None


def extend_summaries(folders: Iterable[Path], scores: dict[str, Any]) -> None:
    """Add to the summary of each folder that has one."""
    for path in filter(Path.exists, (folder / SUMMARY for folder in folders)):
        write_json(path, read_json(path) | scores)


def find_run(folder: Path) -> Path:
    """The folder itself or, for one of `fit`, the run of its last finished round."""
    if (folder / SWEEP).exists():
        raise UserError(f"{folder} is a sweep.\nName one of its runs, such as VARIANT/seed0.")
    if not (folder / ROUNDS).exists():
        return folder
    if not (finished := read_versioned(folder / ROUNDS)["finished"]):
        raise UserError(f"{folder} has no finished round.\nRun the same `jaxssl fit` again.")
    return folder / finished[-1]


def read_config(workdir: Path) -> dict[str, Any]:
    """The stored experiment, with the description of its data under "dataset"."""
    return read_versioned(workdir / CONFIG)


def read_versioned(path: Path) -> dict[str, Any]:
    """A JSON file of a format that this jaxssl knows, without its "format_version"."""
    stored = read_json(path)
    version = stored.pop("format_version", None) if isinstance(stored, dict) else None
    if version is None:
        raise UserError(f"{path} was not written by jaxssl.\nChoose another folder.")
    if version != FORMAT_VERSION:
        raise UserError(
            f"{path} has format {version}, but this jaxssl reads up to {FORMAT_VERSION}.\n"
            "Upgrade jaxssl."
        )
    return stored


@contextmanager
def locked(workdir: Path) -> Iterator[None]:
    """Make the folder, and keep other processes out of it."""
    lock = FileLock(workdir / ".lock", blocking=False)
    with writing(workdir):
        workdir.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(
                f"another process is training in {workdir}.\nWait, or pass another --workdir."
            ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claim(workdir: Path, experiment: Experiment, description: Description) -> Iterator[list[str]]:
    """Hold the folder for this experiment, or refuse and leave it alone. Gives notes to show."""
    settings = _settings(experiment, description)
    with locked(workdir):
        notes = check(workdir, experiment, description)
        write_json(workdir / CONFIG, {"format_version": FORMAT_VERSION} | settings)
        write_whole(workdir / OUTPUT_MARK, b"")
        yield notes


def decisive_settings(experiment: Experiment, description: Description) -> dict[str, Any]:
    """Those that decide the result, by their flags' names."""
    found = flattened(_settings(experiment, description))
    return {name: value for name, value in found.items() if name not in _MAY_CHANGE}


def _settings(experiment: Experiment, description: Description) -> dict[str, Any]:
    return to_json(experiment) | {"dataset": to_json(description)}


def check(workdir: Path, experiment: Experiment, description: Description) -> list[str]:
    """Refuse a folder that holds anything but this experiment's run. Gives notes to show."""
    settings = _settings(experiment, description)
    if not (workdir / CONFIG).exists():
        for pattern in (METRICS, SUMMARY, ROUNDS, SWEEP, "checkpoints", "tensorboard", *FIGURES):
            if (workdir / pattern).exists():
                raise UserError(
                    f"{workdir} holds {pattern} but no {CONFIG}, so it is not a run to resume.\n"
                    "Pass another --workdir."
                )
        return []
    changes = differences(with_defaults(read_config(workdir), types_in(experiment)), settings)
    notes = []
    if "steps" in changes and changes["steps"][0] < changes["steps"][1]:
        old, new = changes.pop("steps")
        notes.append(f"Extending from {old} to {new} steps. Schedules move with the length.")
    if changes.keys() - _MAY_CHANGE:
        changes.pop("dataset.scaling", None)  # It follows from the data, and is long.
        if "dataset.fingerprint" in changes:
            changes["contents of the data"] = changes.pop("dataset.fingerprint")
        rows = "".join(f"  {name}: was {old}, now {new}\n" for name, (old, new) in changes.items())
        raise UserError(
            f"{workdir} holds a run with other settings:\n{rows}"
            "Restore them to resume it, or pass another --workdir."
        )
    return notes
