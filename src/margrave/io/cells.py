"""Some rows of a table, whose columns can be read as words, numbers or dates."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from margrave.io import spellings
from margrave.io.words import UNKNOWN, Lexicon, listed, tidy

_EVIDENCE_ROWS = 500


@dataclass
class Source:
    """What is known about a table. It grows as the rows are read."""

    name: str
    columns: list[str]
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    date_format: str | None = None
    has_header: bool = True
    semicolons: bool = False  # where they separate the fields, 1.234 may well be 1234
    notes: list[str] = field(default_factory=list)
    date_formats: dict[str, Sequence[str]] = field(default_factory=dict)
    unseen: Counter[str] = field(default_factory=Counter)

    def rename(self, columns: Iterable[str]) -> None:
        """Set the columns' names. A blank one is called by its position."""
        self.columns = [tidy(name) or f"column{n}" for n, name in enumerate(columns, 1)]
        vars(self).pop("_lexicon", None)

    @functools.cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(self.columns)

    def has(self, name: str) -> bool:
        return self._lexicon.position(tidy(name)) != UNKNOWN

    def position(self, name: str) -> int:
        position = self._lexicon.position(tidy(name))
        if position == UNKNOWN:
            raise ValueError(
                f"{self.name} has no column {name!r}. Its columns are {listed(self.columns, 30)}. "
                "If those are misread, give --delimiter, --skip, --no-header or --names"
            )
        if self.columns[position] in self._lexicon.repeated:
            raise ValueError(f"{self.name} has two columns named {name!r}: rename one")
        return position

    def resolve(self, name: str) -> str:
        """The column that a user means by a name, or by a position from 1."""
        if not self.has(name) and name.isdecimal() and 0 < int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        return self.columns[self.position(name)]


class Cells:
    """Rows of a table. `rows` numbers them for messages."""

    def __init__(self, table: pa.Table, source: Source, rows: np.ndarray) -> None:
        self.table, self.source, self.rows = table, source, rows

    @classmethod
    def from_frame(cls, frame: Any, missing: tuple[str, ...]) -> Cells:
        """The rows of a data frame of pandas, Polars or Arrow, or of a dict of columns."""
        if not (hasattr(frame, "columns") or isinstance(frame, dict)):
            raise TypeError("this model was trained on a table, and needs a data frame's columns")
        if hasattr(frame, "iloc"):  # pandas allows mixed types in a column, but Arrow does not
            mixed = [name for name, dtype in frame.dtypes.items() if dtype == np.dtype(object)]
            frame = frame.astype(dict.fromkeys(mixed, "string")).reset_index(drop=True)
        table = pa.table(frame)
        source = Source("the data frame", list(map(tidy, table.column_names)), missing)
        return cls(table, source, np.arange(1, len(table) + 1))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: np.ndarray) -> Cells:
        return Cells(self.table.take(positions), self.source, self.rows[positions])

    def column(self, name: str) -> pa.ChunkedArray:
        return self.table.column(self.source.position(name))

    def each_column(self, function: Callable[[Cells, Any], Any], items: Sequence[Any]) -> list[Any]:
        """`function(self, item)` for each item, where a call reads only one column."""
        return [function(self, item) for item in items]

    def prepared(self, preparation: Any) -> Any:
        """The rows as features."""
        return preparation.transform(self)

    def is_nominal(self, name: str) -> bool:
        """Whether the file itself declares a set of categories."""
        return pa.types.is_dictionary(self.column(name).type)

    def text(self, name: str) -> pa.ChunkedArray:
        column = self.column(name)
        try:
            if self.is_nominal(name):  # Arrow cannot decode Polars's categories directly
                column = column.cast(pa.dictionary(pa.int32(), pa.string()))
            return column.cast(pa.string())
        except pa.ArrowException:
            raise ValueError(
                f"column {name!r} of {self.source.name} holds {column.type}: leave it out"
            ) from None

    def words(self, name: str) -> tuple[list[str], np.ndarray]:
        """The distinct words, and the position of each cell's. A missing cell has the word ''."""
        encoded = self.text(name).fill_null("").combine_chunks().dictionary_encode()
        missing = {"?", *self.source.missing}
        spelt = ("" if word in missing else word for word in map(tidy, encoded.dictionary.tolist()))
        distinct: dict[str, int] = {}
        merged = np.array([distinct.setdefault(word, len(distinct)) for word in spelt], int)
        return list(distinct), merged[encoded.indices.to_numpy()]

    def numbers(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The values, and which cells are neither numbers nor missing. Both kinds are NaN."""
        values = self._plain_numbers(name)
        if values is None:
            words, codes = self.words(name)
            values = self._spelt_numbers(name, words, codes)
            strays = (np.isnan(values) & _filled(words))[codes]
            values = values[codes]
        else:
            strays = np.zeros(len(self), bool)
        strays |= np.isinf(values)
        stand_ins = [spellings.number(word, ".") for word in self.source.missing]
        return np.where(strays | np.isin(values, stand_ins), np.nan, values), strays

    def dates(self, name: str, also: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Like `numbers`, in seconds from 1970. `also` is one more format that they may have."""
        words, codes = self.words(name)
        filled, source = _filled(words), self.source
        forms = source.date_formats.get(name) or [*spellings.DATE_FORMATS, *filter(None, [also])]
        if source.date_format:
            forms = spellings.ISO, source.date_format
        sample = [words[position] for position in np.flatnonzero(filled)[:5]]
        sample = [word for word in sample if any(map(str.isdigit, word))]
        readings = {
            form: np.array([spellings.seconds(word, form) for word in words])
            for form in forms
            if any(np.isfinite(spellings.seconds(word, form)) for word in sample)
        }
        if not readings:
            return np.full(len(self), np.nan), filled[codes]
        counts = {form: np.isfinite(values).sum() for form, values in readings.items()}
        source.date_formats[name] = [
            form for form in counts if counts[form] == max(counts.values())
        ]
        values, *rivals = (readings[form] for form in source.date_formats[name])
        for rival in rivals:
            advice = "could be day first or month first. Give --date-format, such as %d/%m/%Y"
            self.refuse(name, (abs(values - rival) > 0)[codes], advice)
        form = source.date_formats[name][0]
        if "%y" in form and form not in (source.date_format, also):
            advice = (
                "could be in either century. Save the years in full, or give a --date-format "
                "with %y to take them as 1969 to 2068"
            )
            self.refuse(name, (values >= spellings.DOUBTFUL_CENTURY)[codes], advice)
        return values[codes], (np.isnan(values) & filled)[codes]

    def refuse(self, name: str, faulty: np.ndarray, fault: str) -> None:
        """Raise an error about the first faulty cell, if there is one."""
        if faulty.any():
            first = int(faulty.argmax())
            raise ValueError(
                f"{self.source.name}, row {self.rows[first]}, column {name!r}: "
                f"{self.text(name)[first].as_py() or ''!r:.60} {fault}"
            )

    def _plain_numbers(self, name: str) -> np.ndarray | None:
        """The whole column at Arrow's speed, if no cell needs a closer look."""
        column, source = self.column(name), self.source
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return column.cast(pa.float64(), safe=False).to_numpy()
        text = pc.ascii_trim_whitespace(self.text(name))
        if source.decimal == "," or (source.semicolons and source.decimal is None):
            if pc.any(pc.match_substring(text, ".")).as_py():
                return None
            text = pc.replace_substring(text, ",", ".") if source.decimal else text
        absent = pc.is_in(text, pa.array(["", "?", *spellings.NO_NUMBER, *source.missing]))
        with contextlib.suppress(pa.ArrowInvalid):
            return pc.if_else(absent, None, text).cast(pa.float64()).to_numpy()
        return None

    def _spelt_numbers(self, name: str, words: list[str], codes: np.ndarray) -> np.ndarray:
        """A word that can be read in two ways follows the rest of its column, or of the table."""
        point, comma = _readings(words)
        mark = _evident_mark(point, comma) or self.source.decimal
        if mark is None and (np.isfinite(point) | np.isfinite(comma))[_filled(words)].all():
            doubtful = abs(point - comma) > 0
            if not self.source.semicolons:
                doubtful &= np.array(["," in word for word in words])
            advice = "could have decimals or thousands. Give --decimal . or --decimal ,"
            self.refuse(name, doubtful[codes], advice)
        first, second = (comma, point) if mark == "," else (point, comma)
        return np.where(np.isnan(first), second, first)

    def settle_decimal_mark(self) -> None:
        """Adopt the mark of the first column of numbers whose first rows leave no doubt."""
        for column in self.table[:_EVIDENCE_ROWS].columns:
            if self.source.decimal is not None:
                return
            words = [tidy(word) for word in column.unique().tolist() if "." in word or "," in word]
            point, comma = _readings(words)
            if (np.isfinite(point) | np.isfinite(comma)).all():
                self.source.decimal = _evident_mark(point, comma)


def _filled(words: list[str]) -> np.ndarray:
    return np.array([word != "" and word not in spellings.NO_NUMBER for word in words], bool)


def _readings(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    point, comma = (np.array([spellings.number(word, mark) for word in words]) for mark in ".,")
    return point, comma


def _evident_mark(point: np.ndarray, comma: np.ndarray) -> str | None:
    needs_point = (np.isfinite(point) & np.isnan(comma)).any()
    needs_comma = (np.isfinite(comma) & np.isnan(point)).any()
    return None if needs_point == needs_comma else "." if needs_point else ","
