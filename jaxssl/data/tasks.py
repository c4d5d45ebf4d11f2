"""How a model is scored. That belongs to the data, not to the method."""

from collections.abc import Mapping, Sequence

import numpy as np

ZERO_SHOT = {"zsl_accuracy": "unseen only", "gzsl_unseen": "U", "gzsl_seen": "S", "gzsl_h": "H"}
_OFFSETS = np.linspace(-15, 15, 301)
_NEAR_BEST = 0.98


def score(
    p: np.ndarray, y: np.ndarray, unseen: Sequence[int] = (), *, on: str = "test"
) -> dict[str, float]:
    """The scores of probabilities in percent, under their names in summary.json.

    Classes that are `unseen` in training add the zero-shot scores.
    """
    right = p.argmax(axis=-1) == y
    scores = {
        f"{on}_error": 100 * float(np.mean(~right)),
        f"{on}_balanced_error": 100 * class_mean(~right, y),
    }
    zero_shot = _zero_shot(p, y, np.array(unseen)) if unseen else {}
    if on == "test":
        return scores | zero_shot
    if "gzsl_h" in zero_shot:
        zero_shot["offset"], zero_shot["calibrated_h"] = best_offset(p, y, unseen)
    return scores | {f"{on}_{name}": value for name, value in zero_shot.items()}


def in_words(scores: Mapping[str, float], prefix: str = "") -> str:
    """Whichever zero-shot scores there are."""
    found = {title: scores.get(prefix + name) for name, title in ZERO_SHOT.items()}
    return ", ".join(f"{title} {v:.1f} %" for title, v in found.items() if v is not None)


def class_mean(values: np.ndarray, y: np.ndarray) -> float:
    """The mean, over the classes present, of each class's mean."""
    counts = np.bincount(y)
    return float(np.mean(np.bincount(y, values)[counts > 0] / counts[counts > 0]))


def best_offset(p: np.ndarray, y: np.ndarray, unseen: Sequence[int]) -> tuple[float, float]:
    """What to add to the logits of the unseen classes for the best H, and that H.

    It is the middle of the offsets that come near the best, since H is flat and noisy there.
    """
    mask, log_p = np.isin(np.arange(p.shape[1]), unseen), np.log(p.astype(float).clip(1e-300))
    old, new = np.where(mask, -np.inf, log_p), np.where(mask, log_p, -np.inf)
    lead, guesses = old.max(axis=1) - new.max(axis=1), (new.argmax(axis=1), old.argmax(axis=1))

    def h(offset: float) -> float:
        return _generalised(np.where(offset > lead, *guesses) == y, y, mask[y])["gzsl_h"]

    values = np.array([h(offset) for offset in _OFFSETS])
    offset = round(float(np.median(_OFFSETS[values >= _NEAR_BEST * values.max()])), 2)
    return offset, h(offset)


def _zero_shot(p: np.ndarray, y: np.ndarray, unseen: np.ndarray) -> dict[str, float]:
    new = np.isin(y, unseen)
    scores = _generalised(p.argmax(axis=1) == y, y, new)
    if not new.any():
        return scores
    among_unseen = unseen[p[new][:, unseen].argmax(axis=1)]
    return {"zsl_accuracy": 100 * class_mean(among_unseen == y[new], y[new])} | scores


def _generalised(right: np.ndarray, y: np.ndarray, new: np.ndarray) -> dict[str, float]:
    """U, S and H, or as many as the examples allow. `new` marks those of unseen classes."""
    parts = {"gzsl_unseen": new, "gzsl_seen": ~new}
    scores = {name: 100 * class_mean(right[r], y[r]) for name, r in parts.items() if r.any()}
    if len(scores) == 2:
        u, s = scores.values()
        scores["gzsl_h"] = 2 * u * s / (u + s) if u + s else 0.0
    return scores
