"""Image files with their labels, before any is decoded."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from jaxssl.errors import UserError

_SHOWN = 5


class Entry(NamedTuple):
    """One image file."""

    path: str  # Absolute, with links left as they are.
    label: str | None
    test: bool = False


class Listing(NamedTuple):
    """What a folder or a table names."""

    entries: list[Entry]
    notes: list[str]


def normal(name: str) -> str:
    """Without outer spaces, and with composed accents."""
    return unicodedata.normalize("NFC", name.strip())


def listing(entries: Iterable[Entry], notes: list[str]) -> Listing:
    """In an order that is the same on every system, whatever order they were found in."""
    entries = sorted(entries, key=lambda entry: normal(entry.path))
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(filter(None, (entry.label for entry in entries))):
        if (other := spellings.setdefault(label.casefold(), label)) != label:
            raise UserError(
                f"the labels {other!r} and {label!r} differ only in case.\n"
                "Spell them the same, or give them different names."
            )
    return Listing(entries, notes)


def with_labels(files: Listing, labels: dict[str, str]) -> Listing:
    """Give unlabelled files the labels that their paths have in `labels`."""
    if not labels:
        return files
    entries = [e if e.label else e._replace(label=labels.get(e.path)) for e in files.entries]
    used = sum(new != old for new, old in zip(entries, files.entries, strict=True))
    note = f"{used} of the {len(labels)} labels that you typed apply to unlabelled files."
    return listing(entries, [*files.notes, note])


def first_few(items: Iterable[str], separator: str = ", ") -> str:
    """The start of a list, for a message."""
    items = list(items)
    more = [f"and {len(items) - _SHOWN} more"] if len(items) > _SHOWN else []
    return separator.join(items[:_SHOWN] + more)
