"""A data file in any format, read and prepared for training."""

from __future__ import annotations

import io
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from margrave.io import formats, libsvm_text, survey, targets
from margrave.io.files import StrPath
from margrave.io.options import Format, Reading, Roles, Task
from margrave.io.preparation import Rows, Scaling, TablePreparation, Target, match_cells
from margrave.io.prepared_model import PreparedModel, unwrapped
from margrave.io.words import UNKNOWN, listed

if TYPE_CHECKING:
    from margrave.io.cells import Cells


@dataclass
class TrainingSet:
    """Rows ready for `fit`, and what a model needs to treat later rows in the same way."""

    X: Rows
    y: np.ndarray | None
    weights: np.ndarray | None
    task: Task
    format: Format
    preparation: TablePreparation | Scaling | None = None
    target: Target = field(default_factory=Target)
    first_index: int | None = None  # of LIBSVM text
    notes: list[str] = field(default_factory=list)
    original: Any = None  # the array or the table's cells before preparation, if asked for

    def fit(self, estimator: Any) -> Any:
        weights = {} if self.weights is None else {"sample_weight": self.weights}
        return estimator.fit(self.X, self.y, **weights)

    def model(self, estimator: Any) -> Any:
        """What to save for an estimator that was fitted to these rows."""
        if self.first_index is not None:
            estimator.first_index_ = self.first_index
        if self.preparation is None:
            return estimator
        return PreparedModel(estimator, self.preparation, self.target)

    def classes(self) -> dict[str, Any]:
        """Each label as the user spells it, with the value that stands for it in `y`."""
        values = np.unique(np.asarray(self.y)).tolist()
        labels = self.target.labels
        return {labels[value] if labels else str(value): value for value in values}

    def scaled(self) -> TrainingSet:
        """A copy of an array's training set, with its columns and any regression target scaled."""
        scaling = survey.survey_array(self.X, self.weights)
        how = "to mean 0 and deviation 1" if scaling.centre is not None else "to within ±1"
        notes = [*self.notes, f"every column scaled {how}"]
        copy = replace(self, X=scaling.transform(self.X), preparation=scaling, notes=notes)
        return copy._with_scaled_target()

    def _with_scaled_target(self, target: Target | None = None) -> TrainingSet:
        if self.task != "regress" or self.y is None:
            return self
        if target is None:
            target = Target(self.target.name, None, *survey.spread(self.y, self.weights))
        note = f"the target is scaled too, so C and epsilon are in units of {target.scale:.4g}"
        y = (self.y - target.centre) / target.scale
        return replace(self, y=y, target=target, notes=[*self.notes, note])


def read_training_set(
    path: StrPath, reading: Reading, roles: Roles, keep_original: bool = False, spread: bool = False
) -> TrainingSet:
    """Read and prepare a file. Tables are scaled by default, and arrays are not.

    With `spread`, Parquet is read by the active Dask client's workers, and X is a Dask array.
    """
    with formats.opened_data(path, spread) as stream:
        format = reading.format or formats.detect(stream, expect_table=roles.target is not None)
        if format in ("libsvm", "npz"):
            data = _from_arrays(stream, format, roles)
            data.original = data.X
            data = data.scaled() if roles.scale else data
        else:
            data = _from_table(stream, format, reading, roles)
    return data if keep_original else replace(data, original=None)


def read_as_before(
    path: StrPath, reading: Reading, roles: Roles, model: Any, spread: bool = False
) -> TrainingSet:
    """Read a file and prepare it as the model's own data was, so that its fit can go on."""
    estimator, preparation, target = unwrapped(model)
    if roles.ignore or roles.categorical or roles.scale is not None:
        raise ValueError("a resumed model keeps its columns and its scaling")
    with formats.opened_data(path, spread) as stream:
        is_table = isinstance(preparation, TablePreparation)
        format = reading.format or formats.detect(stream, is_table)
        if is_table == (format in ("libsvm", "npz")):
            raise ValueError(f"the model was not trained on a file like {stream.name}")
        if isinstance(preparation, TablePreparation):
            data = _table_as_before(stream, format, reading, roles, preparation, target)
        else:
            data = _from_arrays(stream, format, roles)
            if data.X.shape[1] != estimator.n_features_in_:
                raise ValueError(
                    f"{stream.name} has {data.X.shape[1]} columns, "
                    f"but the model has {estimator.n_features_in_}"
                )
            if preparation is not None:
                data = replace(data, X=preparation.transform(data.X), preparation=preparation)
    return data if (target.centre, target.scale) == (0, 1) else data._with_scaled_target(target)


def _from_arrays(stream: io.BufferedReader, format: Format, roles: Roles) -> TrainingSet:
    if roles.target or roles.weight or roles.ignore or roles.categorical:
        raise ValueError(
            f"{stream.name} is in {format.upper()} format, whose columns have no names: "
            "--target, --weight, --ignore and --categorical are for tables"
        )
    first_index, task, y = None, roles.task, None
    if format == "npz":
        arrays: dict[str, Any] = formats.read_npz(stream)
    else:
        lines = libsvm_text.read_lines(libsvm_text.as_text(stream))
        first_index = lines.first_index
        arrays = {"X": lines.columns_from(first_index), "y": lines.y}
    if task != "one-class":
        if "y" not in arrays:
            raise ValueError(f"{stream.name} has no array y to learn")
        if arrays["y"].dtype.kind == "f" and not np.isfinite(arrays["y"]).all():
            raise ValueError(f"y in {stream.name} holds NaN or infinity")
        task = task or targets.infer_task(arrays["y"])
        y = targets.array_target(arrays["y"], task)
    weights = arrays.get("sample_weight")
    return TrainingSet(arrays["X"], y, weights, task, format, first_index=first_index)


def _from_table(
    stream: io.BufferedReader, format: Format, reading: Reading, roles: Roles
) -> TrainingSet:
    cells, roles, weights = _usable_rows(stream, format, reading, roles)
    task: Task = "one-class"
    source, target, y = cells.source, Target(roles.target), None
    if roles.target and roles.task != "one-class":
        stated = roles.task or ("classify" if roles.target in roles.categorical else None)
        task, target, y = targets.table_target(cells, roles.target, stated)
    left_out = {roles.target, roles.weight, *roles.ignore}
    names = [name for name in source.columns if name not in left_out]
    scale = roles.scale is not False
    features, notes = survey.survey_columns(cells, names, roles.categorical, scale, weights)
    preparation = TablePreparation(features, tuple(source.columns), reading.missing, roles.weight)
    X, notes = cells.prepared(preparation), source.notes + notes
    data = TrainingSet(X, y, weights, task, format, preparation, target, None, notes, cells)
    return data._with_scaled_target() if scale else data


def _table_as_before(
    stream: io.BufferedReader,
    format: Format,
    reading: Reading,
    roles: Roles,
    preparation: TablePreparation,
    target: Target,
) -> TrainingSet:
    reading = reading._replace(missing=reading.missing + preparation.missing)
    roles = roles._replace(
        target=roles.target or target.name, weight=roles.weight or preparation.weight
    )
    cells, roles, weights = _usable_rows(stream, format, reading, roles)
    task, y = roles.task or "classify", None
    if roles.target and target.labels is not None:
        y = match_cells(cells, roles.target, target.labels)
        cells.refuse(roles.target, y == UNKNOWN, "is not one of the model's classes")
    elif roles.target and task == "regress":
        *_, y = targets.table_target(cells, roles.target, task)
    X, notes = cells.prepared(preparation), [*cells.source.notes, "prepared as the model says"]
    return TrainingSet(X, y, weights, task, format, preparation, target, notes=notes)


def _usable_rows(
    stream: io.BufferedReader, format: Format, reading: Reading, roles: Roles
) -> tuple[Cells, Roles, np.ndarray | None]:
    """The rows that have a target and a weight, the roles in the table's words, and the weights."""
    from margrave.io.tables import check_header, whole_table

    named = filter(None, [roles.target, roles.weight, *roles.ignore, *roles.categorical])
    wanted = [name for name in named if not name.isdecimal()]
    cells = whole_table(stream, format, reading, wanted)
    source = cells.source
    if format == "csv" and not (wanted or reading.names) and reading.header is None:
        check_header(cells)
    target = _target_name(source.columns, format, roles)
    roles = roles._replace(
        target=target and source.resolve(target),
        weight=roles.weight and source.resolve(roles.weight),
        ignore=tuple(map(source.resolve, roles.ignore)),
        categorical=tuple(map(source.resolve, roles.categorical)),
    )
    if roles.target and roles.task != "one-class":
        cells = _keep(cells, targets.has_target(cells, roles.target), f"no {roles.target!r}")
    if not roles.weight:
        return cells, roles, None
    weights, _ = cells.numbers(roles.weight)
    cells.refuse(roles.weight, ~(weights >= 0), "is not a weight: it must be a number, 0 or more")
    return _keep(cells, weights > 0, "weight 0"), roles, weights[weights > 0]


def _target_name(columns: list[str], format: Format, roles: Roles) -> str | None:
    if roles.target or roles.task == "one-class":
        return roles.target
    if format == "arff" and columns:  # Weka's custom
        return columns[-1]
    raise ValueError(f"name the column to predict with --target: one of {listed(columns, 30)}")


def _keep(cells: Cells, kept: np.ndarray, lack: str) -> Cells:
    if not kept.any():
        raise ValueError(f"{cells.source.name} has no rows but those with {lack}")
    if kept.all():
        return cells
    cells.source.notes.append(f"left out {(~kept).sum():,} row(s) with {lack}")
    return cells.take(np.flatnonzero(kept))
