"""Descriptions of classes, for zero-shot learning: a table with a row of numbers for each."""

import csv
import difflib
import io
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxssl.data.listing import first_few, normal
from jaxssl.data.splits import Label
from jaxssl.data.tables import COLUMNS, CONTROL, column_name, read_text, unescaped
from jaxssl.errors import UserError

_CLASS_COLUMNS = *COLUMNS["label"], "class_name", "name"
_TOTALS = "total", "totals", "grand total"
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
Row = tuple[int, list[str]]  # A line's number in the file, and its cells.


class Attributes(NamedTuple):
    """Every class, whether or not it has examples."""

    embeddings: dict[Label, np.ndarray]
    validation: tuple[Label, ...] = ()  # The classes that a benchmark sets aside for tuning.
    validation_fault: str | None = None  # Why a benchmark's files give none.
    notes: tuple[str, ...] = ()

    def numbered(self) -> "Attributes":
        """For arrays whose labels are numbers."""
        if names := [name for name in self.embeddings if not str(name).isdecimal()]:
            raise UserError(
                f"the labels are numbers, but the attributes name the class {names[0]!r}.\n"
                "Name the classes the same way in both."
            )
        return self._replace(embeddings={int(name): row for name, row in self.embeddings.items()})

    def on_one_scale(self) -> "Attributes":
        """Each column from 0 to 1, so that its unit does not decide its weight."""
        table = np.stack(list(self.embeddings.values()))
        table = (table - table.min(axis=0)) / np.maximum(np.ptp(table, axis=0), 1e-30)
        return self._replace(embeddings=dict(zip(self.embeddings, table, strict=True)))

    def classes(self, labels: Iterable[Label | None]) -> list[Label]:
        """All of them, if each of the examples' labels is among them."""
        if missing := sorted(map(str, set(labels) - {*self.embeddings, None})):
            close = difflib.get_close_matches(missing[0], list(map(str, self.embeddings)), n=1)
            hint = f" Is {close[0]!r} the same class?" if close else ""
            raise UserError(
                f"the attributes have no row for {first_few(map(repr, missing))}.\n"
                f"Add a row for each class.{hint}"
            )
        return list(self.embeddings)


def read_attributes(path: Path, encoding: str | None = None) -> Attributes:
    """A column of class names, and a column for each attribute."""
    text, notes = read_text(path, encoding)
    header, column, rows = _table(path, text)
    places = [i for i, name in enumerate(header) if i != column and name.strip()]
    words = [i for i in places if all(_number(cells[i]) is None for _, cells in rows)]
    if words:
        names = first_few(repr(header[i]) for i in words)
        notes.append(f"Passed over the columns of {path} that hold no numbers: {names}.")
    if len(words) == len(places):
        raise UserError(f"{path} has no column of numbers.\nAdd one for each attribute.")
    places = sorted(set(places) - set(words))
    notes.append(f"{len(places)} attributes: {first_few(repr(header[i]) for i in places)}.")
    if rows[-1][1][column].strip().casefold() in _TOTALS:
        notes.append(f"Passed over line {rows.pop()[0]} of {path}, which holds totals.")
    found: dict[str, tuple[int, str, list[float]]] = {}
    for line, cells in rows:
        name = normal(unescaped(cells[column]))
        if name in ("", "-1"):
            raise UserError(f"{path}, line {line}: the class has no name.\nName it or remove it.")
        if CONTROL.search(name):
            raise UserError(f"{path}, line {line}: the name holds a control character.\nRemove it.")
        values = [_value(f"{path}, line {line}, column {header[i]!r}", cells[i]) for i in places]
        first, *earlier = found.setdefault(name.casefold(), (line, name, values))
        if earlier != [name, values]:
            raise UserError(
                f"{path}, lines {first} and {line}: {name!r} is there twice.\nKeep one."
            )
    if len(found) < 2:
        raise UserError(f"{path} describes fewer than two classes.\nAdd a row for each.")
    owners: dict[tuple[float, ...], str] = {}
    for _, name, values in found.values():
        if (other := owners.setdefault(tuple(values), name)) != name:
            raise UserError(
                f"{path}: {other!r} and {name!r} have the same attributes.\n"
                "Add one that tells them apart."
            )
    embeddings: dict[Label, np.ndarray] = {n: np.array(v, np.float32) for v, n in owners.items()}
    return Attributes(embeddings, notes=tuple(notes))


def _table(path: Path, text: str) -> tuple[list[str], int, list[Row]]:
    """The header, the place of the names in it, and the rows below it at its width."""
    for delimiter in ",;\t":
        file = io.StringIO(text, newline="")
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
        except csv.Error as error:
            raise UserError(
                f"{path}, line {reader.line_num}: {error}.\nCheck its quotes."
            ) from None
        for start, (_, header) in enumerate(rows[:-1], 1):
            names = list(map(column_name, header))
            named = [names.index(name) for name in _CLASS_COLUMNS if name in names]
            if not named and not names[0] and all(names[1:]):  # As pandas saves its index.
                named = [0]
            if named and len(header) > 1:
                return header, named[0], [_widened(path, row, header) for row in rows[start:]]
    raise UserError(
        f"{path}: no header with rows turns up. Found: {str(text.splitlines()[:1])[:300]}\n"
        f"Expected one of {', '.join(_CLASS_COLUMNS)}, and a column for each attribute."
    )


def _widened(path: Path, row: Row, header: list[str]) -> Row:
    line, cells = row
    if "".join(cells[len(header) :]).strip():
        raise UserError(
            f"{path}, line {line}: there are more cells than the header's {len(header)}.\n"
            "Put quotes round a value that holds the separator."
        )
    return line, cells + [""] * (len(header) - len(cells))


def _number(cell: str) -> float | None:
    """A decimal comma counts as a point."""
    try:
        return float(_WORDS.get(cell.strip().casefold(), cell.replace(",", ".")))
    except ValueError:
        return None


def _value(where: str, cell: str) -> float:
    if _THOUSANDS.fullmatch(cell.strip()):
        raise UserError(
            f"{where}: the comma in {cell!r} could mark decimals or thousands.\n"
            "Write decimals with a point, and thousands without a mark."
        )
    if (value := _number(cell)) is None or not math.isfinite(value) or abs(value) > 1e15:
        raise UserError(f"{where}: {cell!r} is not a number.\nGive a number, yes or no.")
    return value
