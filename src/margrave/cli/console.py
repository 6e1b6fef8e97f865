"""What the commands write: remarks on standard error, and cells of comma-separated text."""

import re
import sys
from collections.abc import Sequence

import click

_FORMULA = re.compile(r"\s*(?:=.|[-+@].*[^\W\d]|[-+@].*[-+*/^(&=])", re.DOTALL)
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")


def say(*lines: str) -> None:
    for line in lines:
        click.echo(line, err=True)


def watched() -> bool:
    """Whether someone sees standard error as it is written."""
    return sys.stderr.isatty()


def emit(text: str) -> None:
    """Write data to standard output: UTF-8 whatever the locale, with nothing filtered out."""
    data = memoryview(text.encode())
    while data:  # under `python -u`, a write to a full disk just comes up short
        data = data[sys.stdout.buffer.write(data) :]
    sys.stdout.buffer.flush()


def csv_cell(word: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the word as a formula."""
    if _FORMULA.match(word) and not _NUMBER.fullmatch(word):
        word = "'" + word
    return '"' + word.replace('"', '""') + '"' if re.search('[,;\t"\r\n]', word) else word


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """A table's lines: the first column flush left, and the others flush right."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in cells
    ]
