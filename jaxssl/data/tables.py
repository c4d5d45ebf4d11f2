"""CSV files: label tables as spreadsheets save them, and output that spreadsheets show as text."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxssl.data.listing import Entry, Listing, first_few, listing, normal
from jaxssl.errors import UserError

SUFFIXES = ".csv", ".tsv", ".txt"
COLUMNS = {
    "path": (
        "path",
        "file",
        "filename",
        "file_name",
        "filepath",
        "file_path",
        "image_path",
        "image",
    ),
    "label": ("label", "class", "category"),
    "split": ("split",),
}
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
CONTROL = re.compile(r"[\x00-\x08\n-\x1f]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


class Line(NamedTuple):
    """A row of a table."""

    number: int  # In the file.
    cells: dict[str, str]  # By the keys of COLUMNS.

    @property
    def label(self) -> str | None:
        """None if it is unlabelled."""
        label = normal(self.cells.get("label", ""))
        return None if label in ("", "-1") else label


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: object) -> str:
        text = str(cell)
        return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

    file = io.StringIO()
    csv.writer(file).writerows([header, *(map(as_text, row) for row in rows)])
    return file.getvalue().encode(errors="backslashreplace")


def read_table(
    path: Path, needed: Sequence[str], optional: Sequence[str] = (), encoding: str | None = None
) -> tuple[list[Line], list[str]]:
    """The rows below the first line that names the `needed` columns, and notes."""
    text, notes = read_text(path, encoding)
    nearest: list[str] = []
    for delimiter in ",;\t":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            for header in reader:
                names = [column_name(cell) for cell in header]
                places = {
                    key: [i for i, name in enumerate(names) if name in COLUMNS[key]]
                    for key in (*needed, *optional)
                }
                if all(places[key] for key in needed):
                    if any(len(found) > 1 for found in places.values()):
                        raise _no_header(path, "two columns could mean the same", header, needed)
                    columns = {key: found[0] for key, found in places.items() if found}
                    rows = ((reader.line_num, row) for row in reader if "".join(row).strip())
                    return [_line(path, *row, columns, len(header)) for row in rows], notes
                nearest = nearest or (header if any(places.values()) else [])
        except csv.Error as error:
            raise UserError(
                f"{path}, line {reader.line_num}: {error}.\nCheck its quotes."
            ) from None
    if nearest:
        raise _no_header(path, "a column is missing", nearest, needed)
    raise _no_header(path, "no header turns up", text.splitlines()[:1], needed)


def list_table(path: Path, encoding: str | None = None, *, labelled: bool = True) -> Listing:
    """The files that a table names. Without `labelled`, it needs no label column."""
    needed = ("path", "label") if labelled else ("path",)
    lines, notes = read_table(path, needed, ("label", "split"), encoding)
    seen: dict[str, tuple[Line, Entry]] = {}
    missing = []
    for line in lines:
        split = line.cells.get("split", "").strip().casefold()
        if split not in ("", "train", "test"):
            raise UserError(
                f"{path}, line {line.number}: the split is {split!r}.\nUse train or test."
            )
        entry = Entry(locate(path, line.cells["path"]), line.label, split == "test")
        if not os.path.isfile(entry.path):  # noqa: PTH113  # Also false for a name that is too long.
            missing.append(f"line {line.number}: {entry.path}")
        earlier, other = seen.setdefault(entry.path, (line, entry))
        if other != entry:
            clash = "different labels" if other.test == entry.test else "both train and test"
            raise UserError(
                f"{path}, lines {earlier.number} and {line.number}: {entry.path} has {clash}.\n"
                "Remove one of the two."
            )
    if missing:
        shown = first_few(missing, "\n  ")
        raise UserError(
            f"{path} lists {len(missing)} files that do not exist:\n  {shown}\n"
            "Relative paths start at the table's folder."
        )
    if not seen:
        raise UserError(f"{path} lists no files.\nAdd a row for each image.")
    return listing((entry for _, entry in seen.values()), notes)


def read_labels_file(path: Path) -> dict[str, str]:
    """The filled-in labels of a table, by path. Neither the table nor its files need exist."""
    lines = read_table(path, ("path", "label"))[0] if path.exists() else []
    return {locate(path, line.cells["path"]): line.label for line in lines if line.label}


def locate(table: Path, cell: str) -> str:
    """The absolute path that a cell means, with its accents as the disk has them."""
    spellings = cell, cell.strip().replace("\\", "/")
    paths = [os.path.abspath(table.parent / name) for name in spellings]  # noqa: PTH100
    paths += [unicodedata.normalize(form, paths[1]) for form in ("NFC", "NFD")]
    return next(filter(os.path.isfile, paths), paths[1])


def _line(path: Path, number: int, row: list[str], columns: dict[str, int], width: int) -> Line:
    cells = {key: row[i] if i < len(row) else "" for key, i in columns.items()}
    if "".join(row[width:]).strip():
        raise UserError(
            f"{path}, line {number}: there are more cells than the header's {width}.\n"
            "Put quotes round a value that holds the separator."
        )
    if CONTROL.search(cells.get("label", "").strip()):
        raise UserError(
            f"{path}, line {number}: the label holds a line break or a control character.\n"
            "Remove it, or close the label's quotes."
        )
    return Line(number, {key: unescaped(cell) for key, cell in cells.items()})


def column_name(cell: str) -> str:
    """A header's cell, in the form that is compared."""
    return cell.strip().casefold().replace(" ", "_")


def unescaped(cell: str) -> str:
    """Without the apostrophe that `to_csv` may have added."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def read_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """A table's text, and a note if it is not UTF-8."""
    from charset_normalizer import from_bytes

    try:
        data = path.read_bytes()
        if encoding is None:
            match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
            encoding = match.encoding if match else "utf_8"
        text = data.decode(encoding).removeprefix("\ufeff")
    except (OSError, UnicodeError, LookupError) as error:
        raise UserError(
            f"cannot read {path}: {error}\nSave it as CSV in UTF-8, or pass --data.encoding."
        ) from None
    note = f"Read {path} as {encoding}; --data.encoding overrides that."
    return text, [] if encoding == "utf_8" else [note]


def _no_header(path: Path, cause: str, found: list[str], needed: Sequence[str]) -> UserError:
    wanted = "; and one of ".join(", ".join(COLUMNS[key]) for key in needed)
    return UserError(f"{path}: {cause}. Found: {str(found)[:300]}\nExpected one of {wanted}.")
