"""`jaxssl predict`."""

import sys
from collections.abc import Sequence

from jaxssl.cli.runs import (
    add_reading_options,
    own_types,
    reading,
    require_output,
    run_parser,
    user_path,
)


def main(argv: Sequence[str]) -> None:
    """Label examples with a trained model."""
    parser = run_parser("predict", "Label an image, a folder, a CSV table of paths or an array.")
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--out", type=user_path, metavar="FILE.csv", help="default: print it")
    add_reading_options(parser)
    options = parser.parse_args(argv)
    if options.out:
        require_output(options.out, options.data)
    types = own_types(options)

    from jaxssl.data.inputs import read_inputs
    from jaxssl.data.reading import skipped_note
    from jaxssl.errors import about
    from jaxssl.serving.predictor import load_predictor
    from jaxssl.train.folder import write_whole

    predictor = load_predictor(options.folder, types)
    description = predictor.model.description
    inputs = read_inputs(reading(options), description.shape)
    with about(options.data):
        predictions = predictor(inputs.items)
    heading, names = inputs.names
    skipped = {names[place]: reason for place, reason in predictions.problems.items()}
    for note in (*inputs.notes, *([skipped_note(skipped)] if skipped else [])):
        print(note, file=sys.stderr)
    table = predictions.table(heading, names, description.classes)
    if options.out:
        write_whole(options.out, table)
        print(f"Wrote labels for {len(predictions.probabilities)} examples to {options.out}.")
    else:
        sys.stdout.buffer.write(table)
