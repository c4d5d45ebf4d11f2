"""What a run tells the person who watches it."""

import time
from collections import deque
from datetime import timedelta
from statistics import harmonic_mean
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Dataset
from jaxssl.data.listing import first_few
from jaxssl.data.tasks import in_words
from jaxssl.ops.backend import on_cpu

_LINE_SECONDS = 30  # Between progress lines, where the output is not a terminal.
_TOO_LONG, _TRIAL = 3 * 3600, 1800  # Seconds: a run to warn of, and the one to offer instead.
_SETTLED_SECONDS = 10  # Of training, after which the rate is good enough for that forecast.
_SHOWN_CLASSES = 12


def description_of(name: str, dataset: Dataset) -> str:
    """What the data holds, and whatever its reading passed over."""
    about, total = dataset.description, len(dataset.train.y)
    classes = ", ".join(map(repr, about.classes[:_SHOWN_CLASSES]))
    more = ", ..." if len(about.classes) > _SHOWN_CLASSES else ""
    pixels = ", pixels {}..{}".format(*about.pixel_range) if about.pixel_range else ""
    form = "x".join(map(str, about.shape)) + (" features" if len(about.shape) == 1 else pixels)
    held = {"validation": dataset.validation, "test": dataset.test}
    lines = [
        f"{name}: {form}; {len(about.classes)} classes ({classes}{more})",
        f"{dataset.num_labelled} labelled, {total - dataset.num_labelled} unlabelled"
        + "".join(f", {len(split.y)} {name}" for name, split in held.items() if split),
        *dataset.notes,
    ]
    if about.unseen:
        names = first_few(repr(about.classes[k]) for k in about.unseen)
        role = "are held out for validation" if dataset.validation else "have no examples"
        lines.append(f"Zero-shot: {len(about.unseen)} classes {role} ({names}).")
    elif dataset.num_labelled == total:
        lines.append("Every example is labelled, so any unlabelled terms use the same examples.")
    if not dataset.test and not (about.unseen and dataset.validation):
        lines.append("There is no labelled test set, so the run reports no test error.")
    return "\n".join(lines)


def verdicts(summary: dict[str, Any]) -> list[str]:
    """A finished run's scores, for a person."""
    lines = []
    if summary["n_test"]:
        lines.append(f"Test error {summary['test_error']:.2f} % on {summary['n_test']} examples.")
    if scores := in_words(summary):
        lines.append(f"Mean accuracy over the test classes: {scores}.")
    if "validation_offset" in summary:
        lines.append(
            f"On the validation classes, adding {summary['validation_offset']:g} to "
            f"--method.unseen-offset takes H from {summary['validation_gzsl_h']:.1f} to "
            f"{summary['validation_calibrated_h']:.1f}."
        )
    return lines


class Display:
    """A progress bar on a terminal, and a line now and then elsewhere."""

    def __init__(self, experiment: Experiment, *, quiet: bool = False) -> None:
        self._experiment = experiment
        # No markup: class names and paths are the user's text.
        self._console = Console(
            markup=False, emoji=False, highlight=False, soft_wrap=True, quiet=quiet
        )
        self.bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("compiling", total=experiment.steps)
        self._last_line, self._advised = -float("inf"), False
        self._rates: deque[float] = deque(maxlen=20)

    def say(self, text: str) -> None:
        """Print a line above the bar."""
        self._console.print(text)

    def validation(self, row: dict[str, float]) -> None:
        """Print a log row's validation error, if it has one."""
        if "validation_error" in row:
            error = f"error {row['validation_error']:.2f} %"
            self.say(f"step {row['step']}: validation {in_words(row, 'validation_') or error}")

    def update(self, step: int, rate: float, seconds: float) -> None:
        """Show the progress after a dispatch that ran at `rate`, `seconds` into training."""
        # The first dispatch also pays for touching its memory, so it is left out of the mean.
        self._rates.append(rate)
        rate = harmonic_mean(list(self._rates)[1:] or self._rates)
        steps, now = self._experiment.steps, time.monotonic()
        speed = f"{rate:.3g}" if rate < 100 else f"{rate:.0f}"
        status = f"{speed} steps/s, {timedelta(seconds=round((steps - step) / rate))} left"
        self.bar.update(self._task, completed=step, description=status)
        if len(self._rates) == 1 and step < steps:
            return
        if self.bar.disable and (step == steps or now > self._last_line + _LINE_SECONDS):
            self._last_line = now
            self.say(f"step {step}/{steps}, {status}")
        if not self._advised and seconds > _SETTLED_SECONDS:
            self._advised = True
            self._advise((steps - step) / rate, rate)

    def _advise(self, left: float, rate: float) -> None:
        """On a CPU, offer a short run in place of a very long one."""
        if left < _TOO_LONG or not on_cpu():
            return
        duration = f"{left / 86400:.0f} days" if left > 2 * 86400 else f"{left / 3600:.0f} hours"
        sizes = vars(self._experiment.batch)
        smaller = {name: min(size, max(16, size // 4)) for name, size in sizes.items()}
        steps = max(1, int(rate * _TRIAL * sum(sizes.values()) / sum(smaller.values())))
        flags = " ".join(f"--batch.{name} {size}" for name, size in smaller.items())
        self.say(
            f"On this CPU the run will take about {duration}. Use a GPU, or press Ctrl-C and run\n"
            "--config mnist_etgan, which suits a CPU. For about half an hour of this one, add:\n"
            f"  --steps {steps} {flags} --workdir runs/short"
        )
