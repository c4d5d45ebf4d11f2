"""The one way from an image file or array to pixels. Worker processes import this, so no JAX."""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

Picture = str | np.ndarray  # A path, or uint8 (height, width, channels).
Size = tuple[int, int]  # Height and width.
Result = TypeVar("Result")

# HEIC is listed so that such photos are reported as unreadable, not passed over.
EXTENSIONS = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif"}
EXTENSIONS |= {".pgm", ".ppm", ".heic", ".heif"}
MOST_PIXELS = 120_000_000
_FORMATS = "JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "AVIF"
_MANY_FILES = 20_000  # From here on, processes repay their start: small files hold the GIL.
_FULL_SCALE = {"I": 65535, "F": 1}


def digest(picture: Picture) -> bytes | str:
    """16 bytes that stand for the contents, or the reason why these cannot be read."""
    if isinstance(picture, np.ndarray):
        return hashlib.sha256(repr(picture.shape).encode() + picture.tobytes()).digest()[:16]
    try:
        with Path(picture).open("rb", buffering=0) as file:
            found = hashlib.sha256()
            while part := file.read(2**16):
                found.update(part)
    except OSError as error:
        return f"cannot be opened: {error.strerror}"
    return found.digest()[:16]


def decode(picture: Picture, size: Size | None) -> np.ndarray | str:
    """Upright RGB on white, stretched to `size`; or the reason why there is no such image."""
    try:
        image = _rgb(_opened(picture, size))
    except UnidentifiedImageError:
        return "empty, or not a JPEG, PNG, TIFF, BMP, GIF, WebP, PPM or AVIF image"
    except Image.DecompressionBombError:
        return f"over the limit of {MOST_PIXELS} pixels"
    except Exception as error:  # A damaged file can make a decoder raise almost anything.
        return f"cannot be decoded: {error}"
    return np.asarray(image.resize(size[::-1], Image.Resampling.BICUBIC) if size else image)


def upright_size(path: str) -> Size | None:
    """From the header alone; None if that cannot be read."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            # Pillow already gives a TIFF's size upright.
            turned = image.format != "TIFF" and image.getexif().get(0x0112, 1) > 4
            return image.size if turned else image.size[::-1]
    except Exception:  # `decode` gives the reason.
        return None


def _opened(picture: Picture, size: Size | None) -> Image.Image:
    if isinstance(picture, np.ndarray):
        return Image.fromarray(picture[..., 0] if picture.shape[2] == 1 else picture)
    with Path(picture).open("rb") as file:
        image: Image.Image = Image.open(file, formats=_FORMATS)
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        if size:  # A large JPEG decodes much faster at a fraction of its size.
            image.draft(None, (3 * max(size),) * 2)
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _rgb(image: Image.Image) -> Image.Image:
    if full := _FULL_SCALE.get(image.mode.partition(";")[0]):  # `convert` would clip these.
        values = np.asarray(image, np.float32)
        if not 0 <= values.min() <= values.max() <= full:
            raise ValueError(f"its values lie outside 0..{full}")
        image = Image.fromarray((values * (255 / full)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def in_parallel(
    function: Callable[..., Result], pictures: Sequence[Picture], *arguments: Any
) -> Iterator[Result]:
    """`function(picture, *arguments)` in order, on every core, only a little ahead of its use."""
    if len(pictures) <= 16:
        yield from _each(function, pictures, *arguments)
        return

    from joblib import Parallel, cpu_count, delayed

    many = len(pictures) >= _MANY_FILES and isinstance(pictures[0], str)
    size = 64 if many else 8
    jobs = [pictures[start : start + size] for start in range(0, len(pictures), size)]
    group = 16 * cpu_count()  # joblib itself would run ahead without bound.
    with Parallel(n_jobs=-1, prefer="processes" if many else "threads") as parallel:
        for start in range(0, len(jobs), group):
            calls = (
                delayed(_each)(function, job, *arguments) for job in jobs[start : start + group]
            )
            for results in parallel(calls):
                yield from results


def _each(function: Callable[..., Result], pictures: Sequence[Picture], *rest: Any) -> list[Result]:
    return [function(picture, *rest) for picture in pictures]
