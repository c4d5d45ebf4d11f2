"""`jaxssl train`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from jaxssl.cli.options import experiment_parser, parse_experiment
from jaxssl.errors import UserError


def main(argv: Sequence[str]) -> None:
    """Train a config, or resume it, and draw its figures."""
    parser = experiment_parser("jaxssl train", "Train a config. The same command resumes.")
    parser.add_argument("--workdir", type=Path, metavar="DIR", help="default: runs/<config>")
    add = parser.add_argument_group(
        "over several hosts, each of which runs this command"
    ).add_argument
    add("--hosts", metavar="auto|N", help="auto under srun or mpirun, or on a TPU")
    add("--host", type=int, metavar="I", help="with --hosts N: this one's number, from 0")
    add("--coordinator", metavar="ADDRESS:PORT", help="with --hosts N: where host 0 listens")
    options, experiment = parse_experiment(parser, argv)
    workdir = (options.workdir or Path("runs", options.config.stem)).expanduser()
    _join_hosts(options)

    from jaxssl.train.display import verdicts
    from jaxssl.train.loop import train

    model, dataset, summary = train(experiment, workdir)
    if summary:  # Not on a host that follows.
        from jaxssl.report.figures import draw_figures

        draw_figures(workdir, model, dataset)
        print(*verdicts(summary), f"Results are in {workdir}.", sep="\n")


def _join_hosts(options: argparse.Namespace) -> None:
    from jaxssl.train.hosts import join

    hosts, index, coordinator = options.hosts, options.host, options.coordinator
    if hosts == "auto":
        join(None, index, coordinator)
    elif (hosts, index, coordinator) != (None, None, None):
        count = int(hosts) if hosts and hosts.isdecimal() else 0
        if index not in range(count) or not (coordinator or "").rpartition(":")[2].isdecimal():
            raise UserError(
                "the flags for several hosts are incomplete.\nPass --hosts auto, or all of "
                "--hosts N --host I --coordinator ADDRESS:PORT, with I from 0 to N - 1."
            )
        join(count, index, coordinator)
