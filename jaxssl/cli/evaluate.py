"""`jaxssl eval`."""

import json
import sys
from collections.abc import Sequence

from jaxssl.cli.runs import add_reading_options, own_types, reading, run_parser
from jaxssl.errors import UserError


def main(argv: Sequence[str]) -> None:
    """Score a run's classifier and its samples. The output is one line of JSON."""
    parser = run_parser("eval", "Score a run's classifier and, before a judge, its samples.")
    parser.add_argument("data", nargs="?", metavar="DATA", help="default: the run's own test set")
    add_reading_options(parser)
    options = parser.parse_args(argv)
    types = own_types(options)

    from jaxssl.data.dataset import load_dataset
    from jaxssl.methods.base import Embedding, generator_kind
    from jaxssl.quality.evaluation import own_source, sample_scores, source_scores, split_scores
    from jaxssl.report.drawing import save_png
    from jaxssl.report.quality import feature_maps, quality_curves
    from jaxssl.train import folder
    from jaxssl.train.model import load_model, stored_experiment

    run = folder.find_run(options.folder)
    model, experiment, source = load_model(run, types), stored_experiment(run, types)[0], None
    data = experiment.data
    if options.data:
        scores, notes = source_scores(model, reading(options))
    else:
        source = own_source(run, data, model.description)
        test = load_dataset(data, experiment.seed, source).test
        scores, notes = split_scores(model, test), list(source.notes)
        if not scores["n_test"]:
            notes.append("The run's data has no labelled test set. Give DATA to score on.")
    # No judge could learn the classes that have no examples.
    if generator_kind(model.method) and not model.description.unseen:
        try:
            source = source or own_source(run, data, model.description, options.data)
            if isinstance(model.method, Embedding):
                save_png(run / folder.FEATURES, feature_maps(model, source.train))
            quality = sample_scores(run, source, types)
        except UserError as error:
            notes.append(f"Sample quality is left out: {error}")
        else:
            save_png(run / folder.QUALITY, quality_curves(quality.pop("history")))
            folder.extend_summaries({run, options.folder}, quality)
            scores |= quality
    print(*notes, sep="\n", end="\n" if notes else "", file=sys.stderr)
    print(json.dumps(scores))
