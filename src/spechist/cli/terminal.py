"""Results go to standard output; progress, notes and errors to standard error.

Whatever a file or class is called, it is shown as text: nothing here reads markup, and control
characters are spelled out.
"""

import io
import logging
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rich.progress import Progress

#: Seconds before a progress bar appears. Quicker work never pays for importing one.
PATIENCE = 0.4


def plain(text: str) -> str:
    r"""Text that cannot move the cursor or break a line.

    Examples
    --------
    >>> print(plain("[red]\x1b[2J"))
    [red]\x1b[2J
    """
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)


def result(*lines: str) -> None:
    """Print lines of the answer."""
    text = "\n".join(map(plain, lines))
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def note(message: str) -> None:
    """Print a remark that is no part of the answer."""
    print(plain(message), file=sys.stderr)


def error(message: str) -> None:
    note(f"Error: {message}")


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f} %"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> None:
    """Print columns, each aligned as its character of ``align``, ``<`` or ``>``, says."""
    columns = [
        _padded([plain(cell) for cell in cells], side)
        for cells, side in zip(zip(header, *rows, strict=True), align, strict=True)
    ]
    result(*("  ".join(cells).rstrip() for cells in zip(*columns, strict=True)))


def csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from ..files.spreadsheets import write_table

    write_table(text := io.StringIO(), header, rows)
    if sys.stdout.isatty():
        result(*text.getvalue().splitlines())
    else:  # a program needs the names exactly, whatever the locale
        click.echo(text.getvalue().encode("utf-8", "surrogateescape"), nl=False)


def json_list(records: Iterable[Any]) -> None:
    """Print a list with a record on each line."""
    import json

    click.echo("[" + ",\n ".join(map(json.dumps, records)) + "]")


def _padded(cells: list[str], side: str) -> list[str]:
    widths = [_width(cell) for cell in cells]
    widest = max(widths)
    return [
        format(cell, f"{side}{len(cell) + widest - width}")
        for cell, width in zip(cells, widths, strict=True)
    ]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar, on a terminal only. Yields a function that any thread tells of more work done."""
    done, finished, counting = 0, threading.Event(), threading.Lock()

    def advance(count: int) -> None:
        nonlocal done
        with counting:
            done += count

    def draw() -> None:
        if not sys.stderr.isatty() or finished.wait(PATIENCE):
            return
        with _bar() as bar:
            task = bar.add_task(plain(description), total=None)  # it pulses until work is counted
            while not finished.wait(0.1):
                bar.update(task, completed=done, total=total if done else None, refresh=True)

    drawing = threading.Thread(target=draw, daemon=True)
    drawing.start()
    try:
        yield advance
    finally:
        finished.set()
        drawing.join()


def _bar() -> Progress:
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(file=sys.stderr),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )


class _Announcer(logging.Handler):
    """Passes on the library's log. Its many compilations make one line."""

    compiling = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.module != "loader":
            note(record.getMessage())
        elif not self.compiling:
            self.compiling = True
            note("Compiling for this processor (first run only)...")


@contextmanager
def announcements() -> Iterator[None]:
    """Show what the library logs."""
    log, announcer = logging.getLogger("spechist"), _Announcer()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(announcer)
    try:
        yield
    finally:
        log.removeHandler(announcer)
        log.setLevel(level)
