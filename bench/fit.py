"""`jaxssl fit` against labels alone: python -m bench.fit CASE SOURCE [--seeds N ...]

Each seed draws the labels. Errors are on the examples that were left unlabelled.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression

from bench.commands import JAXSSL, timed
from jaxssl import SemiSupervisedClassifier
from jaxssl.cli.process import configure_process, restart_with_tuned_allocator
from jaxssl.data.folders import list_folder
from jaxssl.data.reading import Reading, read_source

Problem = tuple[np.ndarray, np.ndarray, np.ndarray]  # Examples, true labels, and those shown.


def draw(rng: np.random.Generator, y: np.ndarray, counts: int | np.ndarray) -> np.ndarray:
    """A mask of that many rows of each class."""
    classes = np.unique(y)
    picks = zip(classes, np.broadcast_to(counts, len(classes)), strict=True)
    rows = [rng.permutation(np.flatnonzero(y == k))[:count] for k, count in picks]
    return np.isin(np.arange(len(y)), np.concatenate(rows))


def even(rng: np.random.Generator, x: np.ndarray, y: np.ndarray, labels: int) -> Problem:
    """The source as it is."""
    return x, y, draw(rng, y, labels)


def uneven(rng: np.random.Generator, x: np.ndarray, y: np.ndarray, labels: int) -> Problem:
    """Class sizes that fall from at most 1,000 to a twentieth of that, and equal labels."""
    sizes = min(1000, np.bincount(y).min()) * np.geomspace(1, 1 / 20, y.max() + 1)
    kept = draw(rng, y, rng.permutation(sizes).astype(int))
    return even(rng, x[kept], y[kept], labels)


def natural(rng: np.random.Generator, x: np.ndarray, y: np.ndarray, labels: int) -> Problem:
    """The same sizes, with labels in proportion to them but at least two a class."""
    x, y, _ = uneven(rng, x, y, labels)
    counts = np.bincount(y)
    return x, y, draw(rng, y, np.maximum(2, labels * counts / counts.mean()).astype(int))


def marks(rng: np.random.Generator, x: np.ndarray, y: np.ndarray, labels: int) -> Problem:
    """2,000 images, whose class is whether they have a white square of a tenth of their side."""
    x = x[draw(rng, y, 2000 // (y.max() + 1))]
    y, side = rng.integers(2, size=len(x)), max(1, round(x.shape[1] / 10))
    for image in (x[i] for i in np.flatnonzero(y)):
        row, column = rng.integers(np.array(image.shape[:2]) - side + 1)
        image[row : row + side, column : column + side] = 255
    return even(rng, x, y, labels)


def mixed(rng: np.random.Generator, x: np.ndarray, y: np.ndarray, labels: int) -> Problem:
    """Two classes, each a random half of the source's, so that neither is one cluster."""
    return even(rng, x, rng.permutation(y.max() + 1)[y] % 2, labels)


CASES = {case.__name__: case for case in (even, uneven, natural, marks, mixed)}


def errors(guessed: np.ndarray, y: np.ndarray) -> str:
    """Plain and balanced, in percent."""
    balanced = np.mean([np.mean(guessed[y == k] != k) for k in np.unique(y)])
    return f"{100 * np.mean(guessed != y):.2f} / {100 * balanced:.2f}"


def in_memory(x: np.ndarray, y: np.ndarray, shown: np.ndarray, seed: int) -> dict[str, object]:
    """The estimator as it chooses and on the labels alone; for rows, logistic regression too."""
    found: dict[str, object] = {}
    for use in ("auto", "never"):
        if found.get("chosen") != "labels_only":  # Otherwise that is the same run again.
            model = SemiSupervisedClassifier(use_unlabelled=use, random_state=seed)
            model.fit(x, np.where(shown, y, -1))
        found.setdefault("chosen", model.summary_["chosen"])
        found.setdefault(
            "estimates", {k: v["accuracy"] for k, v in model.summary_["estimates"].items()}
        )
        found[use] = errors(model.predict(x[~shown]), y[~shown])
    if x.ndim == 2:
        model = LogisticRegression(max_iter=1000).fit(x[shown], y[shown])
        found["logistic"] = errors(model.predict(x[~shown]), y[~shown])
    return found


def from_folder(x: np.ndarray, y: np.ndarray, shown: np.ndarray, cold: bool) -> dict[str, object]:
    """The command with no options, on files. `x` holds paths, or images to save as PNG."""
    with tempfile.TemporaryDirectory() as scratch:
        for i, item in enumerate(x):
            path = Path(scratch, "data", str(y[i]) if shown[i] else "unlabelled", f"{i}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(item, str):
                path.with_suffix(Path(item).suffix).symlink_to(item)
            else:
                Image.fromarray(item.squeeze()).save(path)
        command = *JAXSSL, "fit", f"{scratch}/data", f"--workdir={scratch}"
        seconds = timed(Path(scratch) if cold else None, *command)
        with Path(scratch, "predictions.csv").open() as file:
            rows = list(csv.DictReader(file))
    pairs = [(int(row["label"]), y[int(Path(row["path"]).stem)]) for row in rows]
    confidence = round(100 * np.mean([float(row["confidence"]) for row in rows]), 2)
    return {
        "auto": errors(*np.transpose(pairs)),
        "confidence": confidence,
        "seconds": round(seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.fit", description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("source", help="fully labelled: an .npz of images or features, or a folder")
    parser.add_argument("--labels", type=int, default=4, help="of each class")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--files", action="store_true", help="run the command on a folder")
    parser.add_argument("--cold", action="store_true", help="and with empty caches")
    options = parser.parse_args()
    configure_process()
    if options.files and Path(options.source).is_dir():
        paths, labels, _ = zip(*list_folder(Path(options.source)).entries, strict=True)
        x, y = np.array(paths, object), np.unique(labels, return_inverse=True)[1]
    else:
        train = read_source(Reading(source=options.source)).train
        x, y = train.x[:], train.y
    for seed in options.seeds:
        problem = CASES[options.case](np.random.default_rng(seed), x, y, options.labels)
        found = from_folder(*problem, options.cold) if options.files else in_memory(*problem, seed)
        print(json.dumps({"case": options.case, "seed": seed} | found), flush=True)


if __name__ == "__main__":
    restart_with_tuned_allocator()
    main()
