"""A sweep's table: as cells, in Markdown and in LaTeX."""

import re

from jaxssl.sweep.results import Results, Scores, Spread, spread

Table = list[list[str]]  # The header, then the rows.
_TITLES = {
    "test_error": "Test error, %",
    "validation_error": "Validation error, %",
    "sample_accuracy": "Sample accuracy, %",
    "zsl_accuracy": "Unseen only, %",
    "gzsl_unseen": "U, %",
    "gzsl_seen": "S, %",
    "gzsl_h": "H, %",
}
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
} | {sign: f"\\{sign}" for sign in "&%$#_{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}"}


def title(metric: str) -> str:
    """For a column or an axis."""
    if (name := metric.removeprefix("validation_")) in _TITLES.keys() - {metric}:
        return f"Validation: {_TITLES[name]}"
    return _TITLES.get(metric, metric.replace("_", " ").capitalize())


def cells(results: Results) -> Table:
    """Mean ± deviation of each metric. Columns that would be empty are left out."""
    base = results.rows[0].row

    def row(scores: Scores) -> dict[str, str]:
        main, *others = (
            {title(m): _shown(spread(list(scores.values(m).values())))} for m in results.metrics
        )
        done, published = len(scores.summaries), scores.row.published
        planned = len(scores.row.seeds)
        return {
            "Variant": scores.row.variant,
            **{axis: str(value) for axis, value in scores.row.point.items()},
            "Runs": str(done) if done == planned else f"{done} of {planned}",
            **main,
            f"Difference from {base.variant}": _shown(results.difference(scores), sign="+"),
            "Published": "" if published is None else f"{published:g}",
        } | {name: text for other in others for name, text in other.items()}

    rows = list(map(row, results.rows))
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    return [header, *([row[name] for name in header] for row in rows)]


def markdown(table: Table) -> str:
    """Aligned, so that it reads well in a terminal too."""
    header, *rows = ([_for_markdown(cell) for cell in row] for row in table)
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = (map(str.ljust, row, widths) for row in (header, ["-" * w for w in widths], *rows))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def latex(table: Table) -> str:
    """A tabular for the booktabs package."""
    header, *rows = (" & ".join(map(_for_latex, row)) + r" \\" for row in table)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    lines = begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"
    return "\n".join(lines) + "\n"


def _shown(found: Spread | None, sign: str = "") -> str:
    if found is None:
        return ""
    mean = f"{found.mean:{sign}z.2f}"
    return mean if found.deviation is None else f"{mean} ± {found.deviation:.2f}"


def _for_markdown(cell: str) -> str:
    return re.sub(r"[\\|*`<\[&$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(cell.split()))


def _for_latex(cell: str) -> str:
    escaped = "".join(_LATEX.get(sign, sign) for sign in cell)
    return re.sub(r"^-(?=\d)", "$-$", escaped)
