"""`jaxssl sample`."""

from collections.abc import Sequence

from jaxssl.cli.runs import own_types, positive, run_parser, seed, user_path


def main(argv: Sequence[str]) -> None:
    """Draw from a run's generator."""
    parser = run_parser("sample", "Draw samples: a row per class, a column per noise vector.")
    parser.add_argument(
        "--out",
        type=user_path,
        required=True,
        metavar="PATH",
        help="FILE.png for a grid, FILE.npz for arrays, or a new folder for labelled images",
    )
    parser.add_argument("--per-class", type=positive, default=16, metavar="N", help="default: 16")
    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="of the noise")
    parser.add_argument(
        "--interpolate", action="store_true", help="move from one noise vector to another"
    )
    options = parser.parse_args(argv)
    types = own_types(options)

    from jaxssl.report.samples import write_samples
    from jaxssl.train.model import load_model

    model = load_model(options.folder, types)
    write_samples(
        model, options.out, options.per_class, options.seed, interpolate=options.interpolate
    )
    print(f"Wrote {options.out}.")
