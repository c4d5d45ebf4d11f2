"""`jaxssl report`."""

from collections.abc import Sequence

from jaxssl.cli.runs import own_types, run_parser


def main(argv: Sequence[str]) -> None:
    """Write DIR/report.html."""
    options = run_parser("report", "Write DIR/report.html, one page about a run.").parse_args(argv)
    types = own_types(options)

    from jaxssl.report.page import page
    from jaxssl.train.folder import write_whole

    path = options.folder / "report.html"
    write_whole(path, page(options.folder, types).encode(errors="backslashreplace"))
    print(f"Wrote {path}.")
