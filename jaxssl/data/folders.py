"""Image folders: a subfolder per class, and optionally train/, test/ and unlabelled/."""

import os
from collections.abc import Iterator
from pathlib import Path

from jaxssl.data.images import EXTENSIONS
from jaxssl.data.listing import Entry, Listing, first_few, listing, normal
from jaxssl.errors import UserError

OUTPUT_MARK = ".jaxssl"  # A folder with this file is a run, and its figures are not data.
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
_UNLABELLED = {"unlabelled", "unlabeled"}
_VALIDATION = {"val", "valid", "validation"}
Parts = tuple[str, ...]  # Of a path, below the root.


def list_folder(root: Path) -> Listing:
    """Every image below `root`, with the label and the split that its place gives it."""
    root = Path(os.path.abspath(root))  # noqa: PTH100  # `resolve` would follow links.
    real = root.resolve()
    found = list(_walk(str(root), (), frozenset(map(str, (real, *real.parents)))))
    images = [parts for parts in found if _is_image(parts[-1])]
    others = ["/".join(parts) for parts in found if parts[-1] and not _is_image(parts[-1])]
    if not images:
        raise UserError(
            f"{root} holds no images.\nPut them in a subfolder for each class, and the rest in "
            f"unlabelled/. Known kinds: {' '.join(sorted(EXTENSIONS))}"
        )
    splits, notes = _splits(root, images)

    def entry(parts: Parts) -> Entry:
        below = parts[1:] if parts[0] in splits else parts
        label = normal(below[0]) if len(below) > 1 else None
        label = None if label and label.casefold() in _UNLABELLED else label
        return Entry(f"{root}/{'/'.join(parts)}", label, splits.get(parts[0], False))

    def top(parts: Parts) -> Parts:
        return parts[: 1 + (parts[0] in splits)]

    folders = {parts[:-1] for parts in found if not parts[-1] and parts[:-1] == top(parts)}
    if empty := sorted(map("/".join, folders - set(map(top, images)))):
        notes.append(f"Left out folders without images: {first_few(empty)}.")
    if others:
        notes.append(
            f"Passed over {len(others)} files of other kinds: {first_few(sorted(others))}."
        )
    return listing(map(entry, images), notes)


def _is_image(name: str) -> bool:
    return name[name.rfind(".") :].lower() in EXTENSIONS


def _walk(folder: str, parts: Parts, above: frozenset[str]) -> Iterator[Parts]:
    """Files, and an empty name for each folder. A link to a folder `above` would be a loop."""
    try:
        with os.scandir(folder) as scan:
            items = list(scan)
    except OSError as error:
        raise UserError(f"cannot list {folder}: {error.strerror}.\nFix its permissions.") from None
    if parts and any(item.name == OUTPUT_MARK for item in items):
        return
    yield (*parts, "")
    for item in items:
        if item.name.startswith(".") or item.name.lower() in _CLUTTER:
            continue
        # Unlike the entry's own test, this one is false for a link that leads to itself.
        if not (os.path.isdir(item) if item.is_symlink() else item.is_dir()):  # noqa: PTH112
            if not item.is_symlink() and not item.is_file():
                continue  # Opening a pipe would wait for ever.
            yield (*parts, item.name)
        elif (real := os.path.realpath(item)) not in above:
            yield from _walk(item.path, (*parts, item.name), above | {real})


def _splits(root: Path, images: list[Parts]) -> tuple[dict[str, bool], list[str]]:
    """For each top folder that is a split, whether it is the test set; and notes."""
    tops = {parts[0]: parts[0].casefold() for parts in images if len(parts) > 1}
    nested = {parts[0] for parts in images if len(parts) > 2}
    flat = {parts[0] for parts in images if len(parts) == 2}
    known = {"train", "test", *_VALIDATION}
    # A folder called train that holds images itself is a class, as beside bus and car.
    only_splits = "train" in tops.values() and set(tops.values()) <= known | _UNLABELLED
    if not only_splits and not any(tops[name] == "train" for name in nested):
        return {name: True for name in nested - flat if tops[name] == "test"}, []
    if strays := sorted(name for name in tops if tops[name] not in known | _UNLABELLED):
        raise UserError(
            f"{root} has train/ with class folders, but also {first_few(strays)} beside it.\n"
            "Move those into train/ or test/, or out of the folder."
        )
    tested = {"test"} if any(tops[name] == "test" for name in nested) else {"test", *_VALIDATION}
    splits = {name: role in tested for name, role in tops.items() if role in known}
    return splits, [
        f"{name}/ serves as {'the test set' if test else 'more training data'}."
        for name, test in splits.items()
        if tops[name] in _VALIDATION
    ]
