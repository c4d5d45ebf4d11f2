"""The folder of `fit`: a run for each round of labels, and the last round's results on top."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from jaxssl.errors import UserError
from jaxssl.train import folder as runs

PREDICTIONS, LABEL_NEXT = "predictions.csv", "label_next.csv"
RESULTS = PREDICTIONS, LABEL_NEXT, runs.SUMMARY
_OWN_NAMES = *RESULTS, runs.ANSWERS, runs.CONFIG, runs.SWEEP


class Rounds:
    """rounds.json lists what each round was started on, and which have finished."""

    def __init__(self, workdir: Path) -> None:
        self.workdir, self._path = workdir, workdir / runs.ROUNDS
        self._started: dict[str, str] = {}
        self._finished: list[str] = []
        if self._path.exists():
            stored = runs.read_versioned(self._path)
            self._started, self._finished = stored["started"], stored["finished"]
        elif taken := [name for name in _OWN_NAMES if (workdir / name).exists()]:
            raise UserError(
                f"{workdir} holds {taken[0]}, but `jaxssl fit` did not make it.\n"
                "Pass another --workdir."
            )

    def start(self, identity: str) -> Path:
        """The last round's folder if it has this identity, or else a new one."""
        name = next(reversed(self._started), "")
        if self._started.get(name) != identity:
            names = (f"round-{number}" for number in count(len(self._started) + 1))
            name = next(name for name in names if not (self.workdir / name).exists())
            self._started[name] = identity
            self._write()
        return self.workdir / name

    def finish(self, run: Path) -> None:
        """Put a round's results on top. A file that the user edited moves to its own round."""
        last = self.workdir / (self._finished[-1] if self._finished else run.name)
        for name in RESULTS:
            top = self.workdir / name
            if top.exists() and last == run and self._finished:
                continue
            if top.exists() and not any(_same(top, folder / name) for folder in (last, run)):
                runs.write_whole(last / f"edited-{name}", top.read_bytes())
            runs.write_whole(top, (run / name).read_bytes())
        if run.name not in self._finished:
            self._finished.append(run.name)
            self._write()

    def _write(self) -> None:
        listed = {"started": self._started, "finished": self._finished}
        runs.write_json(self._path, {"format_version": runs.FORMAT_VERSION} | listed)
        runs.write_whole(self.workdir / runs.OUTPUT_MARK, b"")


def _same(first: Path, second: Path) -> bool:
    return second.exists() and first.read_bytes() == second.read_bytes()


@contextmanager
def open_rounds(workdir: Path) -> Iterator[Rounds]:
    """Hold the folder for one process."""
    with runs.locked(workdir):
        yield Rounds(workdir)
