"""CSV and its relatives. DuckDB finds the dialect and the header, and splits the fields."""

import io
import itertools
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import duckdb
import pyarrow as pa

from margrave.io.cells import Source
from margrave.io.options import Reading
from margrave.io.words import loose, tidy

_CELLS_PER_BATCH = 1 << 20
_MOST_TITLE_LINES = 50
# Left to itself the sniffer may take rows that begin with # for comments, and drop them.
_FIXED = {"comment": "", "quote": '"', "max_line_size": 1 << 22}


@contextmanager
def read_delimited(
    stream: IO[bytes], reading: Reading, wanted: Sequence[str]
) -> Iterator[tuple[Source, Iterator[pa.Table]]]:
    """The table's description and its rows, as text. Its header should name `wanted`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        _transcribe(stream, reading.encoding, path)
        config: Any = {"threads": 1, "temp_directory": folder, "autoload_known_extensions": False}
        try:
            with duckdb.connect(config=config) as database:
                yield _read(database, path, stream.name, reading, wanted)
        except duckdb.Error as error:
            raise ValueError(_explanation(stream.name, str(error))) from None


def _transcribe(stream: IO[bytes], encoding: str, path: Path) -> None:
    """DuckDB reads a file twice, and wants UTF-8 with one kind of line end."""
    text = io.TextIOWrapper(stream, encoding)
    with path.open("w", encoding="utf-8", newline="") as copy:
        try:
            while lines := text.read(1 << 22) + text.readline():
                copy.write(re.sub(r"\n[ \t]+(?=\n|\Z)", "\n", "\n" + lines)[1:])
        except UnicodeError as error:
            raise ValueError(
                f"{stream.name} is not {encoding.removesuffix('-sig')} text ({error}). "
                "Give its --encoding, such as cp1252 or utf-16"
            ) from None


def _read(
    database: duckdb.DuckDBPyConnection,
    path: Path,
    name: str,
    reading: Reading,
    wanted: Sequence[str],
) -> tuple[Source, Iterator[pa.Table]]:
    stated = {"delim": reading.delimiter, "header": reading.header, "skip": reading.skip}
    given = {key: value for key, value in stated.items() if value is not None}
    dialect, names = _sniff(database, path, given)
    if not set(map(loose, wanted)) <= set(map(loose, names)) and reading.header is not False:
        # A padded title, decimal commas or one ragged row mislead the sniffer. Shown the line with
        # our columns it finds the dialect, and the strict reading below reports any ragged row.
        line = _line_naming(wanted, path, reading.skip or 0)
        if line is not None:
            hints = {"header": True, "skip": line, "ignore_errors": True}
            dialect, names = _sniff(database, path, given | hints)
    if len(names) == 1 and "delim" not in given and (mark := re.search("[,;\t]", names[0])):
        # It also settles for one column if that is the only way to make the rows alike.
        dialect, names = _sniff(database, path, given | {"delim": mark[0], "ignore_errors": True})

    source = Source(name, names, has_header=dialect["header"], semicolons=dialect["delim"] == ";")
    if dialect["skip"]:
        source.notes.append(f"skipped the first {dialect['skip']} line(s), above the table")
    columns = {f"column{position + 1}": "VARCHAR" for position in range(len(names))}
    as_text = _FIXED | dialect | {"auto_detect": False, "columns": columns}
    lines = _call(database, "read_csv", path, as_text | {"header": False})
    first_row = next(iter(lines.limit(1).fetchall()), ())
    if dialect["header"]:  # as written: the sniffer renames what is blank or repeated
        source.columns = [word or "" for word in first_row or names]
    else:
        source.columns = [""] * len(names)
        if "delim" not in given and any(re.search(r"\d;", word or "") for word in first_row):
            raise ValueError(f"{name} could be separated by ',' or by ';': give --delimiter")
    rows = _call(database, "read_csv", path, as_text)
    return source, _batches(rows, max(2048, _CELLS_PER_BATCH // len(names)), name)


def _sniff(
    database: duckdb.DuckDBPyConnection, path: Path, given: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    [found] = _call(database, "sniff_csv", path, _FIXED | given).to_arrow_table().to_pylist()
    dialect = {
        "delim": found["Delimiter"],
        "escape": "\\" if found["Escape"] == "\\" else '"',
        "skip": found["SkipRows"],
        "header": found["HasHeader"],
    }
    return dialect, [tidy(column["name"]) for column in found["Columns"]]


def _line_naming(wanted: Sequence[str], path: Path, skip: int) -> int | None:
    parts = {loose(tidy(part)) for name in wanted for part in re.split('[,;|"]', name)}
    with path.open(encoding="utf-8") as file:
        for number, line in itertools.islice(enumerate(file), skip, skip + _MOST_TITLE_LINES):
            words = {loose(tidy(word)) for word in re.split(r'[,;|\t"]', line)}
            if parts - {""} <= words:
                return number
    return None


def _call(
    database: duckdb.DuckDBPyConnection, function: str, path: Path, options: dict[str, Any]
) -> Any:
    """The rows, not yet read. With bound parameters, DuckDB would read them all at once."""
    literal = duckdb.ConstantExpression
    arguments = "".join(f", {key} = {literal(value)}" for key, value in options.items())
    return database.sql(f"FROM {function}({literal(str(path))}{arguments})")


def _batches(rows: Any, size: int, name: str) -> Iterator[pa.Table]:
    try:
        for batch in rows.to_arrow_reader(size):
            yield pa.Table.from_batches([batch])
    except (OSError, pa.ArrowException) as error:  # DuckDB's, passed on by Arrow
        raise ValueError(_explanation(name, str(error))) from None


def _explanation(name: str, message: str) -> str:
    """DuckDB's message without its advice, which speaks of options that are not ours."""
    line = re.search(r"CSV Error on Line: (\d+)", message)
    counts = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message)
    if line and counts:
        return f"{name}, line {line[1]}: expected {counts[1]} columns, but found {counts[2]}"
    if line:
        cause = message.partition("Possible")[0].strip().splitlines()[-1]
        return f"{name}, line {line[1]}: {cause}"
    return (
        f"{name} cannot be read as a table: its rows differ in their column count, a quote is "
        "not closed, or --delimiter or --skip is wrong"
    )
