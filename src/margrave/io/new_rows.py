"""A data file in any format, read a batch at a time and prepared for a model's `predict`."""

from __future__ import annotations

import copy
import functools
import io
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import is_outlier_detector, is_regressor

from margrave.io import formats, libsvm_text
from margrave.io.files import StrPath
from margrave.io.options import Format, Reading, Task
from margrave.io.preparation import NumberColumn, Scaling, TablePreparation, match_cells
from margrave.io.prepared_model import unwrapped
from margrave.io.words import UNKNOWN, listed, positions

if TYPE_CHECKING:
    from margrave.io.cells import Cells

_MOST_DENSE_CELLS = 1 << 22


class Batch(NamedTuple):
    """Prepared rows, and the estimator that takes them."""

    estimator: Any
    X: Any
    truth: np.ndarray | None  # the value, or the label's position or UNKNOWN; NaN where absent
    kept: Sequence[list[str]] = ()  # the input columns that were asked for


class NewRows:
    """Reads files for one model. `notes` gathers what the user should know about them."""

    def __init__(self, model: Any) -> None:
        self.estimator, self.preparation, self.target = unwrapped(model)
        self._named = self.preparation
        self.notes: list[str] = []
        if not hasattr(self.estimator, "predict"):
            raise ValueError(f"the model is a {type(self.estimator).__name__}, and cannot predict")
        if hasattr(self.estimator, "feature_names_in_"):  # it was fitted to a data frame
            self.estimator = copy.copy(self.estimator)
            names = tuple(vars(self.estimator).pop("feature_names_in_"))
            self._named = TablePreparation(tuple(NumberColumn(n, np.nan) for n in names), names)

    @property
    def task(self) -> Task:
        if is_outlier_detector(self.estimator):
            return "one-class"
        return "regress" if is_regressor(self.estimator) else "classify"

    @functools.cached_property
    def classes(self) -> np.ndarray:
        """What the estimator's `predict` can return."""
        return np.array([-1, 1]) if self.task == "one-class" else self.estimator.classes_

    @functools.cached_property
    def labels(self) -> tuple[str, ...]:
        """The user's words for `classes`."""
        if self.target.labels is None:
            return tuple(map(_word, self.classes.tolist()))
        return tuple(self.target.labels[code] for code in self.classes)

    def read(
        self, path: StrPath, reading: Reading, target: str | None = None, keep: Sequence[str] = ()
    ) -> Iterator[Batch]:
        """The file's rows, in their order. `target` overrides the name of the true labels."""
        with formats.opened_data(path) as stream:
            wants_table = isinstance(self.preparation, TablePreparation)
            format = reading.format or formats.detect(stream, wants_table)
            if format not in ("libsvm", "npz"):
                yield from self._table(stream, format, reading, target, keep)
            elif wants_table:
                raise ValueError(f"the model needs a table, but {stream.name} is {format.upper()}")
            elif target or keep:
                raise ValueError(f"--target and --keep are for tables, unlike {stream.name}")
            else:
                yield from self._npz(stream) if format == "npz" else self._libsvm(stream)

    def _libsvm(self, stream: io.BufferedReader) -> Iterator[Batch]:
        first_index = getattr(self.estimator, "first_index_", None)
        width = self.estimator.n_features_in_
        for lines in libsvm_text.stream_lines(libsvm_text.as_text(stream)):
            if first_index is None:
                first_index = lines.first_index
            X, estimator = lines.columns_from(first_index), self.estimator
            if X.shape[1] > width and not self.notes:
                self.notes.append(
                    f"{stream.name} has {X.shape[1]:,} columns, but training saw only {width:,}"
                )
            if self.preparation is None:
                estimator, X = fitted_to_width(estimator, X)
            else:  # as in svm-scale, a column that has no scaling becomes 0
                X.resize(X.shape[0], width)
            yield from self._arrays(estimator, X, lines.y)

    def _npz(self, stream: io.BufferedReader) -> Iterator[Batch]:
        arrays, width = formats.read_npz(stream), self.estimator.n_features_in_
        if (found := arrays["X"].shape[1]) != width:
            raise ValueError(f"{stream.name} has {found} columns, but the model needs {width}")
        return self._arrays(self.estimator, arrays["X"], arrays.get("y"))

    def _arrays(self, estimator: Any, X: Any, y: np.ndarray | None) -> Iterator[Batch]:
        if y is not None and self.task != "regress":
            distinct, codes = np.unique(y, return_inverse=True)
            y = np.array(positions(map(_word, distinct.tolist()), self.labels))[codes]
        scaling = self.preparation if isinstance(self.preparation, Scaling) else None
        stays_sparse = sparse.issparse(X) and (scaling is None or scaling.centre is None)
        step = X.shape[0] if stays_sparse else max(1024, _MOST_DENSE_CELLS // X.shape[1])
        for start in range(0, X.shape[0], step):
            rows = slice(start, start + step)
            prepared = X[rows] if scaling is None else scaling.transform(X[rows])
            yield Batch(estimator, prepared, None if y is None else y[rows].astype(float))

    def _table(
        self,
        stream: io.BufferedReader,
        format: Format,
        reading: Reading,
        target: str | None,
        keep: Sequence[str],
    ) -> Iterator[Batch]:
        from margrave.io.tables import read_table

        preparation = self._named
        if not isinstance(preparation, TablePreparation):
            raise ValueError(
                f"{stream.name} is a table, but the model knows no column names: "
                "give it LIBSVM text or NPZ"
            )
        reading = reading._replace(missing=reading.missing + preparation.missing)
        assumes_no_header = reading.header is None and not (preparation.has_header or reading.names)
        if assumes_no_header:
            reading = reading._replace(header=False)
        wanted = [feature.name for feature in preparation.features]
        with read_table(stream, format, reading, wanted) as (source, batches):
            if not source.has_header:
                preparation.name_by_position(source, self.target.name)
            if target:
                target = source.resolve(target)
            elif self.target.name and self.task != "one-class" and source.has(self.target.name):
                target = self.target.name
            keep = [source.resolve(name) for name in keep]
            for cells in batches:
                if assumes_no_header and format == "csv" and cells.rows[0] == 1:
                    _check_first_row(cells, preparation)
                kept = [cells.text(name).fill_null("").to_pylist() for name in keep]
                truth = self._truth(cells, target) if target else None
                yield Batch(self.estimator, preparation.transform(cells), truth, kept)
        self.notes += source.notes
        if source.unseen:
            counts = (f"{name} ({count:,})" for name, count in source.unseen.items())
            self.notes.append(f"cells with a category that training never saw: {listed(counts)}")

    def _truth(self, cells: Cells, name: str) -> np.ndarray:
        from margrave.io.targets import has_target

        if self.task == "regress":
            return cells.numbers(name)[0]
        found = match_cells(cells, name, self.labels)
        return np.where((found != UNKNOWN) | has_target(cells, name), found, np.nan)


def _check_first_row(cells: Cells, preparation: TablePreparation) -> None:
    """A header that was taken for data would put every prediction one line out."""
    if all(feature.strangers(cells)[0] for feature in preparation.features):
        raise ValueError(
            f"the first row of {cells.source.name} looks like names, but training had no header: "
            "give --skip 1 --no-header to leave it out, or --no-header if it is data"
        )


def fitted_to_width(estimator: Any, X: sparse.csr_array) -> tuple[Any, Any]:
    """An estimator and rows that agree on the width, as LIBSVM text need not.

    Columns that training never saw are 0 in every support vector. So they leave a dot product
    alone, and enter the RBF kernel only through their norm, which one more column can hold.
    """
    estimator = getattr(estimator, "estimator_", estimator)  # a ReducedSVC predicts by its SVC
    width = estimator.n_features_in_
    unseen = X.indices >= width
    if not unseen.any() or not hasattr(estimator, "from_solution") or estimator.kernel != "rbf":
        X.resize(X.shape[0], width)
        return estimator, X
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    norms = np.sqrt(np.bincount(rows[unseen], X.data[unseen] ** 2, X.shape[0]))
    X.resize(X.shape[0], width)
    return _widened(estimator), sparse.hstack([X, sparse.csr_array(norms[:, None])], "csr")


def _widened(machine: Any) -> Any:
    vectors = sparse.csr_array(machine.support_vectors_, copy=True)
    vectors.resize(vectors.shape[0], vectors.shape[1] + 1)
    parts = {}
    if hasattr(machine, "classes_"):
        parts = {"classes": machine.classes_, "n_support": machine.n_support_}
    if hasattr(machine, "predict_proba"):
        parts |= {"prob_a": machine.probA_, "prob_b": machine.probB_}
    parameters = machine.get_params() | {"gamma": machine.gamma_}
    return machine.from_solution(
        vectors, machine.dual_coef_, machine.intercept_, **parts, **parameters
    )


def _word(label: Any) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)
