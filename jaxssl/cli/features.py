"""`jaxssl features`."""

import argparse
import io
import sys
from collections.abc import Sequence

from jaxssl.backbones import DEFAULT
from jaxssl.cli.process import configure_process
from jaxssl.cli.runs import add_reading_options, reading, require_output, user_path


def main(argv: Sequence[str]) -> None:
    """Write a backbone's features as an .npz file that `fit` and `train` read."""
    parser = argparse.ArgumentParser("jaxssl features", description="Write features of images.")
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--out", type=user_path, required=True, metavar="FILE.npz")
    parser.add_argument(
        "--backbone", default=DEFAULT, metavar="NAME", help="on Hugging Face, or a folder"
    )
    add_reading_options(parser)
    options = parser.parse_args(argv)
    require_output(options.out, options.data)
    configure_process()

    import numpy as np

    from jaxssl.data.extraction import extract
    from jaxssl.train.folder import write_whole

    arrays, notes = extract(reading(options), options.backbone)
    for note in notes:
        print(note, file=sys.stderr)
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    write_whole(options.out, file.getvalue())
    print(f"Wrote {', '.join(f'{k} {v.shape}' for k, v in arrays.items())} to {options.out}.")
