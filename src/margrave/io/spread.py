"""A Parquet table that stays on disk, and is read by the workers of a cluster.

How a column is prepared depends on that column alone. So each is surveyed whole, by one worker
and by the usual rules, and the rows are then prepared a piece at a time.
"""

import copy
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
import pyarrow as pa
from dask.delayed import delayed

from margrave.cluster.tasks import compute, remote
from margrave.io.cells import Cells, Source
from margrave.io.parquet import ParquetFiles
from margrave.io.preparation import NumberColumn, TablePreparation


class SpreadCells(Cells):
    """It holds one column at a time. `kept` marks the rows in use, if not all are."""

    def __init__(self, files: ParquetFiles, source: Source, kept: np.ndarray | None = None) -> None:
        self._files, self.source, self._kept = files, source, kept
        self._starts = np.cumsum([0, *files.sizes])
        self._held: dict[str, pa.ChunkedArray] = {}
        if len(self) == 0:
            raise ValueError(f"{source.name} has no rows")

    def __reduce__(self) -> tuple[Any, ...]:
        return SpreadCells, (self._files, copy.deepcopy(self.source), self._kept)

    def __len__(self) -> int:
        return int(self._starts[-1] if self._kept is None else np.count_nonzero(self._kept))

    @functools.cached_property
    def rows(self) -> np.ndarray:  # type: ignore[override]
        return 1 + (np.arange(len(self)) if self._kept is None else np.flatnonzero(self._kept))

    def take(self, positions: np.ndarray) -> Cells:
        kept = np.zeros(self._starts[-1], bool)
        kept[self.rows[positions] - 1] = True
        return SpreadCells(self._files, self.source, kept)

    def column(self, name: str) -> pa.ChunkedArray:
        if name not in self._held:
            files = self._files
            stored = [files.columns[self.source.position(name)]]
            whole = pa.concat_tables(files.read(n, stored) for n in range(len(files.pieces)))[0]
            self._held = {name: whole if self._kept is None else whole.filter(self._kept)}
        return self._held[name]

    def each_column(self, function: Callable[[Cells, Any], Any], items: Sequence[Any]) -> list[Any]:
        task = remote(_on_column, self, function, items)
        return compute(list(map(task, range(len(items)))))

    def prepared(self, preparation: TablePreparation) -> Any:
        spelt = [
            feature
            for feature in preparation.features
            if isinstance(feature, NumberColumn)
            and not self._files.holds_numbers(self.source.position(feature.name))
        ]
        for formats in self.each_column(_settle_spelling, spelt):
            self.source.date_formats.update(formats)
        parts, like = [], np.empty((0, preparation.width))
        for piece, (start, end) in enumerate(itertools.pairwise(self._starts)):
            if size := len(self._rows_of(piece)):
                kept = None if self._kept is None else self._kept[start:end]
                given = self._files.reader(piece), self.source, preparation, start, kept
                task = delayed(functools.partial(_prepare, *given))()
                parts.append(da.from_delayed(task, (size, preparation.width), meta=like))
        return da.concatenate(parts)

    def _rows_of(self, piece: int) -> np.ndarray:
        start, end = self._starts[piece : piece + 2]
        return np.arange(end - start) if self._kept is None else self._kept[start:end].nonzero()[0]


def _on_column(cells: SpreadCells, function: Callable[..., Any], items: Any, number: int) -> Any:
    return function(copy.copy(cells), items[number])  # the copy lets go of its column


def _settle_spelling(cells: Any, feature: NumberColumn) -> dict[str, Sequence[str]]:
    """The format of the column's dates, after checking that its pieces read as the whole does."""
    whole, done = feature.encode(cells)[1], 0
    source = copy.deepcopy(cells.source)
    source.rename([feature.name])
    for piece in range(len(cells._files.pieces)):
        span = slice(done, done := done + len(cells._rows_of(piece)))
        table = pa.table([cells.column(feature.name)[span]], [feature.name])
        alone = Cells(table, copy.deepcopy(source), cells.rows[span])
        fault = "is read differently in its own file: store the column as numbers"
        if len(alone):
            alone.refuse(feature.name, feature.encode(alone)[1] != whole[span], fault)
    return cells.source.date_formats


def _prepare(
    read: Callable[[], pa.Table],
    source: Source,
    preparation: TablePreparation,
    start: int,
    kept: np.ndarray | None,
) -> Any:
    table = read()
    cells = Cells(table, copy.deepcopy(source), start + 1 + np.arange(len(table)))
    return preparation.transform(cells if kept is None else cells.take(np.flatnonzero(kept)))
