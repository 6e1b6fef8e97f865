"""The target of a training set: whether to classify or regress, and what the labels are."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from margrave.io.options import Task
from margrave.io.preparation import Target, match_cells
from margrave.io.survey import measurements

if TYPE_CHECKING:
    from margrave.io.cells import Cells

_FEW_CLASSES = 20
_MOST_CLASS_CODES = 1000
_EXACT = 2**53  # past this, float64 cannot tell whole numbers apart


def infer_task(y: np.ndarray) -> Task:
    """Classify words, two values, a few whole numbers, or the codes 0 or 1 to k with no gap."""
    if y.dtype.kind not in "iuf":
        return "classify"
    distinct = np.unique(y)
    if len(distinct) <= 2:
        return "classify"
    if (distinct % 1).any():
        return "regress"
    are_codes = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    most = _MOST_CLASS_CODES if are_codes else _FEW_CLASSES
    return "classify" if len(distinct) <= min(most, len(y) / 2) else "regress"


def array_target(y: np.ndarray, task: Task) -> np.ndarray:
    """Labels such as 1.0 as whole numbers, and the values of a regression as floats."""
    if task == "regress":
        if y.dtype.kind not in "biuf":
            raise ValueError("the target holds words, so it cannot be regressed")
        return y.astype(float)
    if y.dtype.kind == "f" and (abs(y) < _EXACT).all():
        # scikit-learn takes fractions for a regression's values, but not when they are text.
        return y.astype(str) if (y % 1).any() else y.astype(int)
    return y.astype(str) if y.dtype.kind == "S" else y


def has_target(cells: Cells, name: str) -> np.ndarray:
    """Which rows have a target. Among numbers, NA is missing; among words, it is a label."""
    values, strays = cells.numbers(name)
    if not (strays.any() or cells.is_nominal(name)):
        return ~np.isnan(values)
    words, codes = cells.words(name)
    return np.array([word != "" for word in words])[codes]


def table_target(cells: Cells, name: str, task: Task | None) -> tuple[Task, Target, np.ndarray]:
    """The task, the target's record, and what the estimator is to learn, before any scaling."""
    values, strays = cells.numbers(name)
    if task is None:
        numeric = not cells.is_nominal(name) and measurements(cells, name) and not strays.any()
        task = infer_task(values) if numeric else "classify"
    if task == "regress":
        cells.refuse(name, strays, "is not a finite number, so it cannot be regressed")
        return task, Target(name), values
    words, codes = cells.words(name)
    if len(words) > max(_FEW_CLASSES, len(cells) / 2):
        raise ValueError(
            f"column {name!r} has {len(words):,} labels in {len(cells):,} rows, "
            "too many to classify: is it the right target?"
        )
    if not (abs(values) < _EXACT).all() or (values % 1).any():
        labels = tuple(sorted(words))
        return task, Target(name, labels), match_cells(cells, name, labels)
    # 1 and 1.0 are one label, spelt as it first was, and 10 comes after 9.
    _, first, y = np.unique(values, return_index=True, return_inverse=True)
    return task, Target(name, tuple(words[code] for code in codes[first])), y
