"""`jaxssl export`."""

from collections.abc import Sequence

from jaxssl.cli.runs import own_types, require_output, run_parser, user_path


def main(argv: Sequence[str]) -> None:
    """Write a run's classifier as one file."""
    parser = run_parser("export", "Write the classifier with its preprocessing and class names.")
    parser.add_argument(
        "--out",
        type=user_path,
        required=True,
        metavar="FILE",
        help="FILE.onnx for ONNX; any other name for a zip archive with StableHLO",
    )
    options = parser.parse_args(argv)
    require_output(options.out)
    types = own_types(options)

    from jaxssl.serving import exports
    from jaxssl.serving.predictor import load_predictor
    from jaxssl.train.folder import write_whole

    export = exports.onnx if options.out.suffix.lower() == ".onnx" else exports.stablehlo
    write_whole(options.out, export(load_predictor(options.folder, types)))
    print(f"Wrote {options.out}.")
