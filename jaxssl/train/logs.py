"""metrics.jsonl, and the TensorBoard events that mirror it."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jaxssl.errors import writing
from jaxssl.train.folder import METRICS, write_whole

Row = dict[str, float]  # "step", and metrics by name.


def read_metrics(workdir: Path) -> list[Row]:
    """Every whole row. A kill or a full disk may have cut the last one short."""
    path = workdir / METRICS
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


class Log:
    """Opens at a step, and drops the rows after it: the run is about to repeat those steps."""

    def __init__(self, workdir: Path, step: int) -> None:
        with _hidden("torch"):  # tensorboardX would take seconds to import it, for one annotation.
            from tensorboardX.event_file_writer import EventsWriter

        self._path, self._board = workdir / METRICS, workdir / "tensorboard"
        kept = [row for row in read_metrics(workdir) if row["step"] <= step]
        write_whole(self._path, "".join(map(_line, kept)).encode())
        with writing(self._board):
            self._board.mkdir(exist_ok=True)
            for stale in self._board.glob("events.out.tfevents.*"):
                stale.unlink()
            # The synchronous writer: SummaryWriter would meet a full disk in a thread of its own.
            self._events = EventsWriter(str(self._board.absolute() / "events"))
        self._mirror(kept)

    def write(self, rows: list[Row]) -> None:
        """Append rows."""
        if rows:
            with writing(self._path), self._path.open("a") as file:
                file.writelines(map(_line, rows))
            self._mirror(rows)

    def _mirror(self, rows: list[Row]) -> None:
        from tensorboardX.proto.event_pb2 import Event

        with writing(self._board):
            for row in rows:
                values = [{"tag": k, "simple_value": v} for k, v in row.items() if k != "step"]
                event = Event(wall_time=time.time(), step=row["step"], summary={"value": values})
                self._events.write_event(event)
            self._events.flush()

    def close(self) -> None:
        """Every row is already flushed, or its failure reported."""
        with suppress(OSError):
            self._events.close()


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """Importing it fails here, unless it is already loaded."""
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules[module] is None:
            del sys.modules[module]


def _line(row: Row) -> str:
    return json.dumps(row) + "\n"
