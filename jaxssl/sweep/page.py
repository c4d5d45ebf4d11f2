"""A sweep's plot and page, and writing all its results."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxssl.report.drawing import as_text, class_colours, png
from jaxssl.report.page import inline, render
from jaxssl.sweep import plan, tables
from jaxssl.sweep.results import Results, gather, spread
from jaxssl.train.folder import REPORT, write_whole


def write_results(workdir: Path) -> Results:
    """The CSV file, both tables, the plot and the page."""
    results = gather(workdir)
    table, image = tables.cells(results), png(plot(results))
    texts = {plan.MARKDOWN: tables.markdown(table), plan.LATEX: tables.latex(table)}
    texts[REPORT] = render(
        "sweep.html",
        name=workdir.resolve().name,
        table=table,
        plot=inline(image),
        failures=results.failures(),
        texts=dict(texts),
    )
    files = {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    for name, content in (files | {plan.RESULTS: results.csv(), plan.PLOT: image}).items():
        write_whole(workdir / name, content)
    return results


def plot(results: Results) -> Figure:
    """A panel for each metric, with every run as a dot and each row's mean and deviation."""
    variants = list(dict.fromkeys(scores.row.variant for scores in results.rows))
    points = list(dict.fromkeys(tuple(scores.row.point.values()) for scores in results.rows))
    count, places = len(results.metrics), len(points) if len(points) > 1 else len(variants)
    size = min(30, max(4, 0.6 * places) * count + 2 * (len(points) > 1)), 4.2
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    for axes, metric in zip(
        figure.subplots(1, count, squeeze=False)[0], results.metrics, strict=True
    ):
        _panel(axes, results, metric, variants, points)
    if len(points) > 1:
        handles = figure.axes[0].get_legend_handles_labels()[0]
        figure.legend(handles, map(as_text, variants), loc="outside right upper", frameon=False)
    return figure


def _panel(
    axes: Axes, results: Results, metric: str, variants: list[str], points: list[tuple]
) -> None:
    """Variants side by side or, over a grid, as lines."""
    for i, (variant, colour) in enumerate(zip(variants, class_colours(len(variants)), strict=True)):
        rows = [scores for scores in results.rows if scores.row.variant == variant]
        x = np.arange(len(points)) + 0.04 * (i - len(variants) / 2) if len(points) > 1 else [i]
        found = [spread(list(scores.values(metric).values())) for scores in rows]
        means, bars = ([(s[k] or 0) if s else np.nan for s in found] for k in (0, 1))
        axes.errorbar(x, means, bars, color=colour, marker="o", capsize=4, label=str(i))
        for place, values in zip(x, (s.values if s else [] for s in found), strict=True):
            axes.scatter([place + 0.1] * len(values), values, s=9, color=colour, alpha=0.5)
    names = [", ".join(map(str, point)) for point in points] if len(points) > 1 else variants
    axes.set_xticks(range(len(names)), list(map(as_text, names)), rotation=35, ha="right")
    axes.set(title=as_text(tables.title(metric)), xlim=(-0.5, len(names) - 0.5))
    axes.set_xlabel(", ".join(results.rows[0].row.point) if len(points) > 1 else "")
    axes.grid(alpha=0.3, axis="y")
