"""`jaxssl train`."""

from collections.abc import Sequence
from pathlib import Path

from jaxssl.cli.options import experiment_parser, parse_experiment


def main(argv: Sequence[str]) -> None:
    """Train a config, or resume it, and draw its figures."""
    parser = experiment_parser("jaxssl train", "Train a config. The same command resumes.")
    parser.add_argument("--workdir", type=Path, metavar="DIR", help="default: runs/<config>")
    options, experiment = parse_experiment(parser, argv)
    workdir = (options.workdir or Path("runs", options.config.stem)).expanduser()

    from jaxssl.report.figures import draw_figures
    from jaxssl.train.loop import train

    model, dataset, summary = train(experiment, workdir)
    draw_figures(workdir, model, dataset.train)
    if summary["n_test"]:
        print(f"Test error {summary['test_error']:.2f} % on {summary['n_test']} examples.")
    print(f"Results are in {workdir}.")
