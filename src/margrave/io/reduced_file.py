"""A reduced training set, in the terms of the file that it came from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from margrave.io import libsvm_text
from margrave.io.preparation import CategoryColumn, NumberColumn, Rows, Scaling, TablePreparation
from margrave.io.soundness import dense
from margrave.io.training_set import TrainingSet

if TYPE_CHECKING:
    from margrave.io.cells import Cells


class Reduced(NamedTuple):
    """A sampler's answer: first the rows that it `kept`, then those that it `made`."""

    kept: np.ndarray
    made: Rows  # in prepared features
    y: np.ndarray
    weights: np.ndarray

    @classmethod
    def by(cls, reducer: Any, data: TrainingSet) -> Reduced:
        X, y = reducer.fit_resample(data.X, data.y, data.weights)
        kept = reducer.sample_indices_
        return cls(kept, X[len(kept) :], y, reducer.sample_weight_)


def write_arrays(file: IO[bytes], data: TrainingSet, reduced: Reduced) -> None:
    """NPZ or LIBSVM text, as the data was, with any scaling undone."""
    made: Any = reduced.made
    if isinstance(scaling := data.preparation, Scaling):
        made = made * scaling.scale
        made = made if scaling.centre is None else made + scaling.centre
    kept = data.original[reduced.kept]
    if data.first_index is None:
        np.savez(file, X=np.concatenate([kept, made]), y=reduced.y, sample_weight=reduced.weights)
    else:
        X = sparse.vstack([kept, sparse.csr_array(made)], "csr")
        libsvm_text.write_lines(file, reduced.y.astype(float)[:, None], X, data.first_index)


def table_rows(data: TrainingSet, reduced: Reduced) -> Iterator[Sequence[str]]:
    """The header and the rows. A made-up row is empty in a varying column that gave no feature."""
    preparation, labels = data.preparation, data.target.labels
    assert isinstance(preparation, TablePreparation) and labels
    cells, columns, start = data.original.take(reduced.kept), {}, 0
    for name in preparation.columns:
        words = data.original.text(name).fill_null("").unique()
        fill = words[0].as_py() if len(words) == 1 else ""
        columns[name] = cells.text(name).fill_null("").to_pylist() + [fill] * reduced.made.shape[0]
    for feature in preparation.features:
        made = dense(reduced.made[:, start : start + feature.width])
        start += feature.width
        if isinstance(feature, CategoryColumn):
            nearest = [feature.categories[position] for position in made.argmax(axis=1)]
            columns[feature.name][len(cells) :] = nearest
        else:
            columns[feature.name] = _numbers(cells, feature, made[:, 0])
    columns[str(data.target.name)] = [labels[code] for code in reduced.y]
    if preparation.weight:
        columns[preparation.weight] = list(map(_number, reduced.weights.tolist()))
    yield list(columns)
    yield from zip(*columns.values(), strict=True)


def _numbers(cells: Cells, feature: NumberColumn, made: np.ndarray) -> list[str]:
    """Spelt afresh, as the file's own spelling may have been local."""
    kept, _ = feature.read(cells)
    spell: Callable[[float], str] = _date if feature.is_date else _number
    values = np.r_[kept, made * feature.scale + feature.centre]
    return ["" if np.isnan(value) else spell(value) for value in values.tolist()]


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(" ").removesuffix("+00:00")
