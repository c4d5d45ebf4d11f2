"""What a run tells the person who watches it."""

import time
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from jaxssl.config.experiment import Experiment
from jaxssl.data.dataset import Dataset
from jaxssl.ops.backend import on_cpu

_LINE_SECONDS = 30  # Between progress lines, where the output is not a terminal.
_TOO_LONG, _TRIAL = 3 * 3600, 1800  # Seconds: a run to warn of, and the one to offer instead.
_SHOWN_CLASSES = 12


class Display:
    """A progress bar on a terminal, and a line now and then elsewhere."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        # No markup: class names and paths are the user's text.
        self._console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
        self.bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("compiling", total=experiment.steps)
        self._last_line = -float("inf")

    def say(self, text: str) -> None:
        """Print a line above the bar."""
        self._console.print(text)

    def describe(self, dataset: Dataset) -> None:
        """Say what the data holds."""
        about, total = dataset.description, len(dataset.train.y)
        classes = ", ".join(map(repr, about.classes[:_SHOWN_CLASSES]))
        more = ", ..." if len(about.classes) > _SHOWN_CLASSES else ""
        pixels = ", pixels {}..{}".format(*about.pixel_range) if about.pixel_range else ""
        held = {"validation": dataset.validation, "test": dataset.test}
        self.say(
            f"{self._experiment.data.source}: {'x'.join(map(str, about.shape))}{pixels}; "
            f"{len(about.classes)} classes ({classes}{more})\n"
            f"{dataset.num_labelled} labelled, {total - dataset.num_labelled} unlabelled"
            + "".join(f", {len(split.y)} {name}" for name, split in held.items() if split)
        )
        if dataset.num_labelled == total:
            self.say("Every example is labelled, so the unlabelled terms use the same examples.")
        if not dataset.test:
            self.say("There is no labelled test set, so the run reports no test error.")

    def update(self, step: int, rate: float) -> None:
        """Show the step, the steps a second and the time left."""
        steps = self._experiment.steps
        left = (steps - step) / rate
        status = f"{rate:.3g} steps/s, {timedelta(seconds=round(left))} left"
        self.bar.update(self._task, completed=step, description=status)
        if self.bar.disable and (
            step == steps or time.monotonic() > self._last_line + _LINE_SECONDS
        ):
            self._last_line = time.monotonic()
            self.say(f"step {step}/{steps}, {status}")

    def advise(self, step: int, rate: float) -> None:
        """On a CPU, offer a short run in place of a very long one."""
        left, batch = (self._experiment.steps - step) / rate, self._experiment.batch
        if left < _TOO_LONG or not on_cpu():
            return
        duration = f"{left / 86400:.0f} days" if left > 2 * 86400 else f"{left / 3600:.0f} hours"
        sizes = " ".join(f"--batch.{k} {min(n, max(16, n // 4))}" for k, n in vars(batch).items())
        shrink = batch.unlabelled / min(batch.unlabelled, max(16, batch.unlabelled // 4))
        self.say(
            f"On this CPU the run will take about {duration}. Use a GPU, or press Ctrl-C and\n"
            "run --config mnist_etgan, which suits a CPU. For half an hour of this one, add:\n"
            f"  --steps {max(1, int(rate * shrink * _TRIAL))} {sizes} --workdir runs/short"
        )
