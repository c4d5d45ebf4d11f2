"""Draw a small zero-shot data set of coloured shapes: python examples/shapes.py FOLDER

Six of its 30 classes have no training images. FOLDER/classes.csv describes them all.
"""

import argparse
import csv
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

COLOURS = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "yellow": (1, 1, 0),
    "cyan": (0, 1, 1),
    "white": (1, 1, 1),
}
SHAPES = {
    "disc": lambda x, y: np.hypot(x, y) < 0.8,
    "ring": lambda x, y: abs(np.hypot(x, y) - 0.8) < 0.25,
    "bar": lambda x, y: abs(y) < 0.35,
    "post": lambda x, y: abs(x) < 0.35,
    "cross": lambda x, y: abs(abs(x) - abs(y)) < 0.3,
}
UNSEEN = {"red ring", "green bar", "blue post", "yellow cross", "cyan disc", "white bar"}
SIDE = 10


def draw(colour: str, shape: str, rng: np.random.Generator) -> Image.Image:
    """The shape at a random size, place and brightness, on noise."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, SIDE) + rng.normal(0, 0.05) for _ in range(2)))
    mask = SHAPES[shape](*np.array([x, y]) * rng.uniform(0.9, 1.1))[..., None]
    pixels = mask * np.array(COLOURS[colour]) * rng.uniform(0.7, 0.9)
    return Image.fromarray(np.uint8(255 * (pixels + rng.uniform(0, 0.1, pixels.shape))))


def write(folder: Path) -> None:
    """train/ has the seen classes; test/ and unlabelled/ have all."""
    rng, rows = np.random.default_rng(0), [["class", "red", "green", "blue", *SHAPES]]
    folder.mkdir(parents=True)
    for colour, shape in product(COLOURS, SHAPES):
        name = f"{colour} {shape}"
        rows.append([name, *COLOURS[colour], *(int(shape == other) for other in SHAPES)])
        counts = {f"train/{name}": 20 * (name not in UNSEEN), f"test/{name}": 10, "unlabelled": 2}
        for place, count in counts.items():
            for i in range(count):
                (folder / place).mkdir(parents=True, exist_ok=True)
                draw(colour, shape, rng).save(folder / place / f"{colour}-{shape}-{i}.png")
    with (folder / "classes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one")
    if (target := parser.parse_args().folder).exists():
        parser.error(f"{target} exists; name a new folder")
    write(target)
