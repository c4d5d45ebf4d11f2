"""`jaxssl report`."""

from collections.abc import Sequence

from jaxssl.cli.runs import own_types, run_parser


def main(argv: Sequence[str]) -> None:
    """Write DIR/report.html."""
    options = run_parser(
        "report", "Write DIR/report.html, one page about a run or a sweep."
    ).parse_args(argv)
    types = own_types(options)

    from jaxssl.report.page import page
    from jaxssl.train.folder import REPORT, SWEEP, write_whole

    path = options.folder / REPORT
    if (options.folder / SWEEP).exists():
        from jaxssl.sweep.page import write_results

        write_results(options.folder)
    else:
        write_whole(path, page(options.folder, types).encode(errors="backslashreplace"))
    print(f"Wrote {path}.")
