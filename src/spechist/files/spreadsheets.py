"""Lists of images as spreadsheets save them, and tables that spreadsheets can safely open."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from ..errors import InputError
from .atomic import replacing
from .folders import IMAGE_NAME

SUFFIXES = (".csv", ".tsv")
MAX_LIST_BYTES = 1 << 30
#: How far down the header may be.
TITLE_ROWS = 50
#: What each column may be called, best first, in lower case and without spaces or punctuation.
HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image"),
    "label": ("label", "class", "category"),
    "group": ("group",),
}
#: What a spreadsheet would run. A signed number is no formula, and a common label.
FORMULA = re.compile(r"(?![-+][0-9.]+\Z)'*(\s*[-+=@]|[\t\r])")


class Entry(NamedTuple):
    """A row of a list. What the list does not say is empty."""

    path: str  # as written, with forward slashes
    label: str
    group: str


class _Layout(NamedTuple):
    delimiter: str
    start: int  # the first line that may hold an entry
    header: list[str]
    columns: dict[str, int]


def read_list(path: Path, *, labelled: bool) -> list[Entry]:
    """The entries of a CSV file with the columns ``path``, ``label`` and, optionally, ``group``."""
    text = _read_text(path)
    layout = _find_layout(text, path.parent, labelled)
    if layout is None:
        wanted = "columns 'path' and 'label'" if labelled else "column 'path'"
        raise InputError(f"{path}: no header row with the {wanted}")
    try:
        entries = [
            _entry(cells, layout, labelled, f"{path}, line {line}")
            for line, cells in _rows(text, layout.delimiter, layout.start)
            if cells != layout.header
        ]
    except csv.Error as error:
        raise InputError(f"{path}: broken quotes: {error}") from None
    if not entries:
        raise InputError(f"{path}: lists no images")
    return entries


def write_table(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in which text is quoted, and an apostrophe leads what would be a formula.

    Examples
    --------
    >>> import sys
    >>> write_table(sys.stdout, ["a", "b", "c"], [["=1+1", "007", 7]])
    a,b,c
    "'=1+1","007",7
    """
    csv.writer(file, lineterminator="\n").writerow(header)
    csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(
        [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )


def save_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """`write_table` to a file, atomically."""
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        write_table(file, header, rows)


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_LIST_BYTES:
            raise InputError(f"{path}: past the limit of {MAX_LIST_BYTES >> 30} GiB for a list")
        return path.read_text("utf-8-sig").replace("\0", "")  # fixed-width exports pad with it
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _rows(text: str, delimiter: str, start: int = 1) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with its line number."""
    lines = islice(io.StringIO(text), start - 1, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield start - 1 + reader.line_num, cells


def _find_layout(text: str, folder: Path, labelled: bool) -> _Layout | None:
    """The first row, under any usual delimiter, that is a header or else a bare path and label."""
    needed = {"path", "label"} if labelled else {"path"}
    top = [
        (line, delimiter, cells)
        for line, one in enumerate(islice(io.StringIO(text), TITLE_ROWS), 1)
        for delimiter in ",;\t|"
        for _, cells in _rows(one[: csv.field_size_limit()], delimiter)
    ]
    for line, delimiter, cells in top:
        if needed <= (columns := _columns(cells)).keys():
            return _Layout(delimiter, line + 1, cells, columns)
    filled = [(line, delimiter, list(filter(None, cells))) for line, delimiter, cells in top]
    for line, delimiter, cells in sorted(filled, key=lambda row: (row[0], -len(row[2]))):
        if len(needed) <= len(cells) <= 2 and _names_image(cells[0], folder):
            return _Layout(delimiter, line, ["path", "label"], {"path": 0, "label": 1})
        if len(cells) > 1:
            break  # a header of other names: nothing says that its second column is the label
    return None


def _names_image(cell: str, folder: Path) -> bool:
    return bool(IMAGE_NAME.search(cell)) or (len(cell) < 256 and (folder / cell).is_file())


def _columns(cells: list[str]) -> dict[str, int]:
    words = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
    return {
        column: words.index(name)
        for column, names in HEADINGS.items()
        for name in reversed(names)
        if name in words
    }


def _entry(cells: list[str], layout: _Layout, labelled: bool, place: str) -> Entry:
    if any(cells[len(layout.header) :]):
        raise InputError(
            f"{place}: {len(cells)} cells under {len(layout.header)} columns; "
            f"put quotes around text that holds {layout.delimiter!r}"
        )
    found = {name: _text(cells[at]) for name, at in layout.columns.items() if at < len(cells)}
    path, label, group = (found.get(name, "") for name in Entry._fields)
    if not path or (labelled and not label):
        raise InputError(f"{place}: no {'label for ' + path if path else 'path'}")
    if "\n" in path + label + group:
        raise InputError(f"{place}: a cell runs over several lines; is a quote left open?")
    return Entry(path.replace("\\", "/"), label.replace("\N{NO-BREAK SPACE}", " "), group)


def _text(cell: str) -> str:
    """Undo `write_table`'s apostrophe."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
