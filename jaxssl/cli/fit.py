"""`jaxssl fit`."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import get_args

from jaxssl.cli.process import configure_process
from jaxssl.cli.runs import add_reading_options, positive, reading, user_path
from jaxssl.fitting.options import Options, Recipe, Use

_ZERO_SHOT = "a row of numbers for each class, to recognise those that have no images too"


def main(argv: Sequence[str]) -> None:
    """From partly labelled data to labels for the rest."""
    parser = argparse.ArgumentParser(
        "jaxssl fit",
        description="Train on partly labelled data, and label the rest. After you label more, "
        "the same command starts a new round.",
    )
    add = parser.add_argument
    add("data", metavar="DATA", help="a folder of class folders and unlabelled/, a CSV or an .npz")
    add("--workdir", type=user_path, required=True, metavar="DIR", help="for the results")
    add("--seed", type=int, default=0, metavar="N")
    add("--minutes", type=float, metavar="N", help="a time budget for the whole command")
    add("--steps", type=int, metavar="N", help="a fixed length in place of a budget")
    add("--recipe", choices=get_args(Recipe), default="auto", help="gan also trains a generator")
    add("--use-unlabelled", choices=get_args(Use), default="auto", help="auto checks that it helps")
    add("--backbone", default=Options.backbone, metavar="NAME", help="on Hugging Face, or a folder")
    add("--data.size", dest="size", type=positive, nargs=2, metavar=("H", "W"), help="for pixels")
    add("--data.largest-classes", dest="largest", type=int, metavar="N", help="keep only these")
    add("--data.attributes", "--attributes", dest="attributes", metavar="FILE.csv", help=_ZERO_SHOT)
    add_reading_options(parser)
    given = parser.parse_args(argv)
    options = Options(**{field.name: getattr(given, field.name) for field in fields(Options)})
    configure_process()

    from jaxssl.data.sources import open_source
    from jaxssl.fitting.fit import fit
    from jaxssl.fitting.rounds import LABEL_NEXT, PREDICTIONS
    from jaxssl.report.figures import draw_figures
    from jaxssl.train.display import verdicts

    size = given.size and tuple(given.size)
    how = reading(given, size=size, largest_classes=given.largest, attributes=given.attributes)
    opened, workdir = open_source(how.source, how.encoding), given.workdir
    run, predictor, dataset, plan, summary = fit(
        opened, how, options, workdir, partial(print, flush=True)
    )
    draw_figures(run, predictor.model, dataset)
    print(plan.verdict(), *verdicts(summary), sep="\n")
    unusual = f", {summary['n_unusual']} of them far from every class"
    unusual *= not dataset.description.unseen
    print(
        f"Labels for {summary['n_predicted']} examples{unusual}: {workdir / PREDICTIONS}\n"
        f"The ones most worth labelling next: {workdir / LABEL_NEXT}"
    )
