"""Writing samples: as a grid, a folder of labelled images, or arrays."""

import io
import re
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from jaxssl.data.splits import Label
from jaxssl.errors import UserError, writing
from jaxssl.methods.base import generator_kind
from jaxssl.quality.samples import as_data
from jaxssl.report.drawing import save_png
from jaxssl.report.figures import sample_grid
from jaxssl.train.folder import write_whole
from jaxssl.train.model import Model
from jaxssl.types import UNLABELLED

_UNSAFE = re.compile(r'^\.|[\x00-\x1f/\\:*?"<>|%]')  # In a folder's name, on some system.


def write_samples(model: Model, out: Path, per_class: int, seed: int, *, interpolate: bool) -> None:
    """The name of `out` chooses the form: .png, .npz, or no suffix for a folder."""
    suffix = out.suffix.lower()
    if suffix not in ("", ".png", ".npz"):
        raise UserError(f"cannot write samples as {suffix}.\nName a .png, an .npz or a folder.")
    if not suffix and out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is not an empty folder.\nName a new one.")
    samples = model.samples(per_class, seed, interpolate=interpolate)
    if samples.ndim != 5 and suffix != ".npz":
        raise UserError("this run generates rows of numbers, not images.\nPass --out FILE.npz.")
    conditional = generator_kind(model.method) == "conditional"
    labels = [label if conditional else UNLABELLED for label in model.description.classes]
    x, y = as_data(np.concatenate(samples)), np.repeat(np.array(labels), per_class)
    if suffix == ".png":
        save_png(out, sample_grid(samples))
    elif suffix == ".npz":
        np.savez(file := io.BytesIO(), x_train=x, y_train=y)
        write_whole(out, file.getvalue())
    else:
        _write_folder(out, x, y.tolist())


def _write_folder(out: Path, images: np.ndarray, labels: list[Label]) -> None:
    """It appears whole or not at all."""
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
            for i, (image, label) in enumerate(zip(images, labels, strict=True)):
                name = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", str(label))
                folder = Path(scratch, "all", "unlabelled" if label == UNLABELLED else name)
                folder.mkdir(parents=True, exist_ok=True)
                pixels = image[..., 0] if image.shape[2] == 1 else image
                Image.fromarray(pixels).save(folder / f"{i:06}.png")
            Path(scratch, "all").replace(out)
