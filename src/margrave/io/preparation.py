"""How a model's data becomes numbers. These records are stored in the model file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from margrave.io.spellings import NO_NUMBER
from margrave.io.words import UNKNOWN, listed, positions

if TYPE_CHECKING:
    from margrave.io.cells import Cells, Source

type Rows = np.ndarray | sparse.csr_array

_MOST_DENSE_WIDTH = 10  # features for each column; past this, the rows are kept sparse


@dataclass(frozen=True)
class NumberColumn:
    """One feature: the value, or `fill` where it is missing, less `centre` and over `scale`."""

    name: str
    fill: float
    centre: float = 0.0
    scale: float = 1.0
    is_date: bool = False
    date_format: str | None = None  # the one that training was told

    @property
    def width(self) -> int:
        return 1

    def read(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """The values in their own units, and which cells are neither values nor missing."""
        if self.is_date:
            return cells.dates(self.name, self.date_format)
        return cells.numbers(self.name)

    def strangers(self, cells: Cells) -> np.ndarray:
        """Which cells are unlike any in training."""
        return self.read(cells)[1]

    def encode(self, cells: Cells) -> tuple[int, np.ndarray]:
        """For each cell, which of this column's features it sets, and to what."""
        values, strays = self.read(cells)
        fault = f"is not a {'date' if self.is_date else 'finite number'}, as in training"
        cells.refuse(self.name, strays, f"{fault}. If it means no value, give it to --missing")
        return 0, (np.where(np.isnan(values), self.fill, values) - self.centre) / self.scale


@dataclass(frozen=True)
class CategoryColumn:
    """A 0/1 feature for each category. The category '' is a missing value; others set none."""

    name: str
    categories: tuple[str, ...]
    complete: bool = True  # whether these are all that training saw

    @property
    def width(self) -> int:
        return len(self.categories)

    def strangers(self, cells: Cells) -> np.ndarray:
        """Which cells are unlike any in training."""
        return (match_cells(cells, self.name, self.categories) == UNKNOWN) & self.complete

    def encode(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """For each cell, which of this column's features it sets, and to what."""
        found = match_cells(cells, self.name, self.categories)
        if self.complete and (unseen := int((found == UNKNOWN).sum())):
            cells.source.unseen[self.name] += unseen
        return np.maximum(found, 0), found != UNKNOWN


@dataclass(frozen=True)
class TablePreparation:
    """The features of a table, and all its `columns` for a later file that has no header."""

    features: tuple[NumberColumn | CategoryColumn, ...]
    columns: tuple[str, ...]
    missing: tuple[str, ...] = ()
    weight: str | None = None

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    @property
    def has_header(self) -> bool:
        return any(name != f"column{n}" for n, name in enumerate(self.columns, 1))

    def name_by_position(self, source: Source, target: str | None) -> None:
        """Take a table with no header in the training order, with or without the target."""
        for names in self.columns, [name for name in self.columns if name != target]:
            if len(names) == len(source.columns):
                source.rename(names)
                source.notes.append("found no header, so took the columns in the training order")
                return
        raise ValueError(
            f"{source.name} has no header that names the model's columns, and has "
            f"{len(source.columns)} columns where training had {len(self.columns)}: "
            f"{listed(self.columns)}"
        )

    def transform(self, cells: Cells) -> Rows:
        shape = len(self.features), len(cells)
        indices, values, start = np.empty(shape, np.int32), np.empty(shape), 0
        for position, feature in enumerate(self.features):
            offsets, values[position] = feature.encode(cells)
            indices[position] = start + offsets
            start += feature.width
        if self.width == len(self.features):
            return np.ascontiguousarray(values.T)
        indptr = np.arange(0, values.size + 1, len(self.features))
        rows = sparse.csr_matrix((values.T.ravel(), indices.T.ravel(), indptr), (shape[1], start))
        if self.width <= _MOST_DENSE_WIDTH * len(self.features):
            return rows.toarray()
        rows.eliminate_zeros()
        return sparse.csr_array(rows)


@dataclass(frozen=True)
class Scaling:
    """The scaling of an array's columns. Without a `centre`, sparse rows stay sparse."""

    centre: np.ndarray | None
    scale: np.ndarray

    @property
    def width(self) -> int:
        return len(self.scale)

    def transform(self, X: Any) -> Rows:
        X = sparse.csr_array(X, dtype=float) if sparse.issparse(X) else np.asarray(X, float)
        if X.ndim != 2 or X.shape[1] != self.width:
            raise ValueError(f"X has shape {X.shape}, but the model has {self.width} columns")
        if self.centre is not None:
            return ((X.toarray() if sparse.issparse(X) else X) - self.centre) / self.scale
        if not sparse.issparse(X):
            return X / self.scale
        return sparse.csr_array((X.data / self.scale[X.indices], X.indices, X.indptr), X.shape)


@dataclass(frozen=True)
class Target:
    """The estimator learns a class's position in `labels`, or a value's (y - centre) / scale."""

    name: str | None = None
    labels: tuple[str, ...] | None = None
    centre: float = 0.0
    scale: float = 1.0


def match_cells(cells: Cells, name: str, known: tuple[str, ...]) -> np.ndarray:
    """The position in `known` of each cell's word."""
    words, codes = cells.words(name)
    found = np.array(positions(words, known), int)[codes]
    # pandas reads a category spelt NA as a null.
    stand_ins = [position for position, word in enumerate(known) if word in NO_NUMBER]
    if stand_ins and "" not in known:
        found[cells.column(name).is_null().to_numpy()] = stand_ins[0]
    return found
