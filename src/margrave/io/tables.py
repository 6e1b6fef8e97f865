"""Tables in any format, as batches of rows."""

from __future__ import annotations

import functools
import io
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from margrave.io import spellings
from margrave.io.cells import Cells, Source
from margrave.io.formats import Stored, seekable
from margrave.io.options import Format, Reading

if TYPE_CHECKING:
    from margrave.io.parquet import ParquetFiles

Opened = tuple[Source, Iterator[pa.Table]]

_TOTALS = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)


@contextmanager
def read_table(
    stream: IO[bytes], format: Format, reading: Reading, wanted: Sequence[str]
) -> Iterator[tuple[Source, Iterator[Cells]]]:
    """The table's description, and its rows that are not wholly empty.

    `wanted` names columns that the header is expected to hold.
    """
    with _opened(stream, format, reading, wanted) as (source, tables):
        yield _as_told(source, reading), _cells(source, tables, format == "csv")


def whole_table(
    stream: IO[bytes], format: Format, reading: Reading, wanted: Sequence[str]
) -> Cells:
    """All the rows at once."""
    if isinstance(stream, Stored) and stream.spread:
        from margrave.io.spread import SpreadCells

        files, source = _stored(stream)
        return SpreadCells(files, _as_told(source, reading))
    with read_table(stream, format, reading, wanted) as (source, batches):
        table = pa.concat_tables([cells.table for cells in batches])
    return Cells(table, source, np.arange(1, len(table) + 1))


def _as_told(source: Source, reading: Reading) -> Source:
    if reading.names:
        if len(reading.names) != len(source.columns):
            raise ValueError(
                f"{source.name} has {len(source.columns)} columns, "
                f"but --names gives {len(reading.names)}"
            )
        source.has_header = True
    source.rename(reading.names or source.columns)
    source.missing, source.decimal = reading.missing, reading.decimal
    source.date_format = reading.date_format
    return source


def check_header(cells: Cells) -> None:
    """In a table of words the sniffer always sees a header, which would cost a row of data."""
    names, columns = cells.source.columns, cells.table.columns
    like_data = sum(
        math.isfinite(spellings.number(name, "."))
        or pc.any(pc.equal(pc.ascii_trim_whitespace(column), name)).as_py()
        for name, column in zip(names, columns, strict=True)
    )
    if cells.source.has_header and 2 * like_data > len(names):
        raise ValueError(
            f"the first row of {cells.source.name} could be names or data: "
            "give --header or --no-header"
        )


def _cells(source: Source, tables: Iterator[pa.Table], is_text: bool) -> Iterator[Cells]:
    count = 0
    for table in tables:
        if is_text:
            table = table.filter(_not_empty(table))
            table = pa.table([each.fill_null("") for each in table.columns], table.column_names)
        if len(table):
            cells = Cells(table, source, np.arange(count + 1, count + len(table) + 1))
            if is_text:
                cells.settle_decimal_mark()
                _refuse_totals(cells)
            count += len(table)
            yield cells
    if not count:
        raise ValueError(f"{source.name} has no rows")


def _refuse_totals(cells: Cells) -> None:
    """A spreadsheet's last row may hold sums, which would pass for one enormous sample."""
    first = cells.table.column(0)
    word = first[-1].as_py()
    if _TOTALS.fullmatch(word) and len(cells) > 2 and pc.sum(pc.equal(first, word)).as_py() == 1:
        raise ValueError(f"{cells.source.name}, row {cells.rows[-1]}: remove this row of totals")


def _not_empty(table: pa.Table) -> pa.ChunkedArray:
    filled = (pc.not_equal(pc.ascii_trim_whitespace(each), "") for each in table.columns)
    first = next(filled).fill_null(False)
    return first if pc.all(first).as_py() else functools.reduce(pc.or_kleene, filled, first)


def _opened(
    stream: IO[bytes], format: Format, reading: Reading, wanted: Sequence[str]
) -> AbstractContextManager[Opened]:
    if isinstance(stream, Stored):
        files, source = _stored(stream)
        return nullcontext((source, files.batches()))
    if format == "parquet":
        return _read_parquet(stream)
    if format == "arff":
        return _read_arff(stream, reading.encoding)
    from margrave.io.delimited import read_delimited

    return read_delimited(stream, reading, () if reading.names else wanted)


def _stored(stream: Stored) -> tuple[ParquetFiles, Source]:
    from margrave.io.parquet import ParquetFiles

    files = ParquetFiles(stream.name)
    return files, Source(stream.name, files.columns, notes=files.notes)


@contextmanager
def _read_parquet(stream: IO[bytes]) -> Iterator[Opened]:
    from pyarrow import parquet

    from margrave.io.parquet import data_columns, readable

    def tables() -> Iterator[pa.Table]:
        with readable(stream.name):
            file = parquet.ParquetFile(copy, pre_buffer=False)
            names = data_columns(file.schema_arrow)
            yield file.schema_arrow.empty_table().select(names)
            for batch in file.iter_batches(columns=names):
                yield pa.Table.from_batches([batch])

    with seekable(stream) as copy:
        batches = tables()
        yield Source(stream.name, next(batches).column_names), batches


@contextmanager
def _read_arff(stream: IO[bytes], encoding: str) -> Iterator[Opened]:
    import arff

    # The parser knows no dates, so they pass through it as text.
    date = re.compile(r"""(?i)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*""")
    # It would also cut an "integer" attribute's 1.5 to 1, which Weka reads as 1.5.
    integer = re.compile(r"(?i)^(\s*@attribute\s.*\s)integer\s*$")
    text = io.TextIOWrapper(stream, encoding)
    try:
        content = arff.load(integer.sub(r"\1real", date.sub(r"\1string", line)) for line in text)
    except Exception as error:  # its own errors are not the only ones that it lets through
        raise ValueError(f"{stream.name} is not valid ARFF: {_said(error)}") from None
    names, kinds = zip(*content["attributes"], strict=True) if content["attributes"] else ((), ())
    cells = zip(*content["data"], strict=True) if content["data"] else itertools.repeat(())
    columns = [
        pa.array(column, pa.string()).dictionary_encode()
        if isinstance(kind, list)
        else pa.array(column, pa.string() if kind == "STRING" else pa.float64())
        for kind, column in zip(kinds, cells, strict=False)
    ]
    yield Source(stream.name, list(names)), iter([pa.table(columns, list(names))])


def _said(error: Any) -> str:
    """The parser builds its message with %, which fails if the faulty value holds one."""
    try:
        return str(error)
    except TypeError, ValueError:
        return f"{type(error).__name__} at line {error.line}"
