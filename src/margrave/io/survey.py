"""Looking at training data to decide how each column is prepared."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from margrave.estimator.inputs import MAX_FEATURES
from margrave.io.preparation import CategoryColumn, NumberColumn, Rows, Scaling
from margrave.io.words import listed, loose

if TYPE_CHECKING:
    from margrave.io.cells import Cells

MOST_CATEGORIES = 100
_FEW = 20  # this many distinct words are categories, however few the rows
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|index|row|column1|unnamed: 0)|.*[a-z]I[dD]")

Remarks = dict[str, list[str]]  # what was done, and to which columns


def survey_columns(
    cells: Cells,
    names: Sequence[str],
    categorical: Collection[str],
    scale: bool,
    weights: np.ndarray | None,
) -> tuple[tuple[NumberColumn | CategoryColumn, ...], list[str]]:
    """The features of the named columns, and sentences that say what was done."""
    remarks: Remarks = defaultdict(list)
    found = cells.each_column(partial(_survey_column, categorical, scale, weights), names)
    for _, own in found:
        for done, columns in own.items():
            remarks[done] += columns
    kept = tuple(feature for feature, _ in found if feature is not None)
    notes = [f"{done}: {listed(columns)}" for done, columns in remarks.items()]
    if not kept:
        raise ValueError("; ".join([f"{cells.source.name} has no column to learn from", *notes]))
    return kept, notes


def _survey_column(
    categorical: Collection[str], scale: bool, weights: np.ndarray | None, cells: Cells, name: str
) -> tuple[NumberColumn | CategoryColumn | None, Remarks]:
    remarks: Remarks = defaultdict(list)
    stated = name in categorical or cells.is_nominal(name)
    measured = None if stated else measurements(cells, name)
    if measured is None:
        return _categories(cells, name, stated, remarks), remarks
    return _numbers(cells, name, *measured, scale, weights, remarks), remarks


def survey_array(X: Rows, weights: np.ndarray | None) -> Scaling:
    """Standardise dense data. Mostly-zero data keeps its zeros, and is brought within ±1."""
    if X.shape[1] > MAX_FEATURES:
        raise ValueError(f"X has {X.shape[1]:,} features; the limit is {MAX_FEATURES:,}.")
    if isinstance(X, sparse.csr_array) and 2 * X.size < X.shape[0] * X.shape[1]:
        largest = abs(X).max(axis=0).toarray().ravel()
        return Scaling(None, np.where(largest > 0, largest, 1.0))
    dense = X.toarray() if isinstance(X, sparse.csr_array) else X
    if not np.isfinite(dense).all():
        raise ValueError("X holds NaN or infinity")
    return Scaling(*np.transpose([spread(column, weights) for column in dense.T]))


def spread(values: np.ndarray, weights: np.ndarray | None) -> tuple[float, float]:
    """The mean and the standard deviation, or 1 for a constant, without overflow."""
    if values.min() == values.max():
        return float(values[0]), 1.0
    size = max(abs(float(values.min())), abs(float(values.max())))
    shrunk = values.astype(float) / size
    mean = np.average(shrunk, weights=weights)
    deviation = np.sqrt(np.average((shrunk - mean) ** 2, weights=weights))
    return float(mean * size), float(deviation * size) or 1.0


def measurements(cells: Cells, name: str) -> tuple[np.ndarray, bool] | None:
    """The column's numbers and whether they are dates, or None if it holds words."""
    for is_date, read in enumerate((cells.numbers, cells.dates)):
        values, strays = read(name)
        if not strays.any():
            return values, bool(is_date)
        if _are_slips(cells, name, values, strays):
            cells.refuse(
                name,
                strays,
                f"stands among {'dates' if is_date else 'finite numbers'}. Correct it, give it to "
                "--missing, or give the column to --categorical or --ignore",
            )
    return None


def _are_slips(cells: Cells, name: str, values: np.ndarray, strays: np.ndarray) -> bool:
    """Tells `#DIV/0!` among measurements from the `5more` in levels such as 2, 3, 4, 5more."""
    numbers, n_strays = values[~np.isnan(values)], strays.sum()
    if len(numbers) <= n_strays:
        return False
    if n_strays == 1:
        return True
    kinds = len(np.unique(cells.words(name)[1][strays]))
    measured = len(np.unique(numbers)) > 10 or (numbers % 1).any()
    return measured and (kinds <= 3 or 10 * n_strays < len(numbers))


def _numbers(
    cells: Cells,
    name: str,
    values: np.ndarray,
    is_date: bool,
    scale: bool,
    weights: np.ndarray | None,
    remarks: Remarks,
) -> NumberColumn | CategoryColumn | None:
    known = ~np.isnan(values)
    if not known.any() or np.nanmin(values) == np.nanmax(values):
        if known.any() and not known.all():  # a tick box: whether it is filled is what it says
            return _categories(cells, name, True, remarks)
        remarks["left out, as they never vary"].append(name)
        return None
    if _is_identifier(cells, name, values[known]):
        remarks["left out as identifiers or free text"].append(name)
        return None
    known_weights = None if weights is None else weights[known]
    fill = float(np.quantile(values[known], 0.5, weights=known_weights, method="inverted_cdf"))
    remarks["scaled to mean 0 and deviation 1" if scale else "numbers as they are"].append(name)
    if is_date:
        remarks["dates, as seconds from 1970"].append(name)
    if not known.all():
        remarks["missing values filled with the median"].append(f"{name} ({(~known).sum():,})")
    centre, size = spread(np.where(known, values, fill), weights) if scale else (0.0, 1.0)
    date_format = cells.source.date_format if is_date else None
    return NumberColumn(name, fill, centre, size, is_date, date_format)


def _is_identifier(cells: Cells, name: str, values: np.ndarray) -> bool:
    """Distinct whole numbers, under a name such as `id`, or the blank over pandas's index."""
    if not (cells.source.has_header and _IDENTIFIER.fullmatch(name)):
        return False
    return len(np.unique(values)) == len(values) > 2 and not (values % 1).any()


def _categories(cells: Cells, name: str, stated: bool, remarks: Remarks) -> CategoryColumn | None:
    words, codes = cells.words(name)
    counts = np.bincount(codes)
    if len(words) == 1:
        remarks["left out, as they never vary"].append(name)
        return None
    n_filled = len(cells) - (counts[words.index("")] if "" in words else 0)
    never_repeat = len(words) - ("" in words) == n_filled > max(2, len(cells) / 2)
    if not stated and (never_repeat or len(words) > max(_FEW, n_filled / 2)):
        remarks["left out as identifiers or free text"].append(name)
        return None
    commonest = sorted(zip(-counts, words, strict=True))[:MOST_CATEGORIES]
    categories = tuple(sorted(word for _, word in commonest))
    remarks["one 0/1 feature for each category"].append(f"{name} ({len(categories)})")
    if len(words) > MOST_CATEGORIES:
        remarks[f"cut to the {MOST_CATEGORIES} commonest categories"].append(name)
    if "" in categories:
        missing = f"{name} ({len(cells) - n_filled:,})"
        remarks["missing values filled with a category of their own"].append(missing)
    if len(set(map(loose, categories))) < len(categories):
        remarks["categories kept apart that differ only in case or punctuation"].append(name)
    return CategoryColumn(name, categories, len(words) <= MOST_CATEGORIES)
