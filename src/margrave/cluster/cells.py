"""LocalSVC: fence off regions that a worker can hold, send each its rows, and train there."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from margrave.cluster.partitions import Partitions
from margrave.cluster.shuffle import regroup
from margrave.cluster.tasks import compute, overheard, remote, retold
from margrave.compose import LocalSVC
from margrave.compose.base import pin_to_all_rows
from margrave.compose.cells import Fence, Path, Plot, Surveyor
from margrave.compose.local import Trained, train_cells
from margrave.estimator.inputs import Labels
from margrave.planes.sampling import Labelled
from margrave.reduce.distinct import Distinct
from margrave.runtime.job import report
from margrave.svm import SVC


def fit(model: LocalSVC, rows: Partitions, template: SVC) -> None:
    firsts = rows.map(lambda part: part.rows.X[[0]].copy())
    surveyor = model._surveyor(next(row for row in map(compute, firsts) if row is not None))
    shortlist = partial(_shortlist, surveyor, rows.labels)
    moments, drawn = rows.survey(lambda part: shortlist(part.rows), lambda a, b: shortlist(a + b))
    pin_to_all_rows(template, model, rows.labels, lambda: moments)

    fences: dict[Path, Fence] = {}
    plots, level = [], [surveyor.all_space(surveyor.keys(drawn.X))]
    found = [_fence(surveyor, rows.labels, level[0], drawn)]
    while True:
        fences |= {plot.path: fence for plot, fence in zip(level, found, strict=True) if fence}
        parts = [part for fence in found if fence for part in fence.plots]
        plots += [plot for plot in level if plot.path not in fences]
        plots += [part for part in parts if not part.is_large]
        if not (level := [part for part in parts if part.is_large]):
            break
        report("dividing", regions=len(level))
        cut = partial(_cut, rows.labels, fences, level, surveyor)
        fence = remote(_fence, surveyor, rows.labels)
        found = compute(list(map(fence, level, regroup(rows, cut, len(level)))))

    report("training cells", regions=len(plots))
    regions = regroup(rows, partial(_cut, rows.labels, fences, plots, None), len(plots))
    train = remote(overheard, partial(_train, surveyor, template, rows.labels))
    trained = Trained({path: fence.centres for path, fence in fences.items()}, {})
    for centres, cells in retold(compute(list(map(train, plots, regions)))):
        trained.centres.update(centres)
        trained.cells.update(cells)
    model.classes_ = rows.labels.classes
    model._keep(trained, template)


def _distinct(labels: Labels, rows: Labelled) -> Distinct:
    return Distinct(rows.X, labels._replace(codes=rows.codes, weights=rows.weights), False)


def _merged(labels: Labels, rows: Labelled) -> Labelled:
    data = _distinct(labels, rows)
    return rows if len(data) == len(rows) else Labelled(data.X[data.rows], data.codes, data.weights)


def _shortlist(surveyor: Surveyor, labels: Labels, rows: Labelled) -> Labelled:
    return _merged(labels, rows.take(surveyor.shortlist(surveyor.keys(rows.X))))


def _fence(surveyor: Surveyor, labels: Labels, plot: Plot, rows: Labelled) -> Fence | None:
    points = _distinct(labels, rows).rows
    return surveyor.fence(plot, rows.X, points, surveyor.keys(rows.X)[points])


def _cut(
    labels: Labels,
    fences: dict[Path, Fence],
    plots: list[Plot],
    sampler: Surveyor | None,
    rows: Labelled,
) -> Iterator[tuple[int, Labelled]]:
    """The rows of each plot or, with a `sampler`, those that are in its sample."""
    numbers = {plot.path: number for number, plot in enumerate(plots)}
    if sampler is not None:
        rows = rows.take(np.flatnonzero(sampler.keys(rows.X) <= max(each.bound for each in plots)))
    if len(rows) == 0:
        return
    rows = _merged(labels, rows)
    pending: list[tuple[Path, np.ndarray]] = [((), np.arange(len(rows)))]
    while pending:
        path, chosen = pending.pop()
        if path in numbers:
            yield numbers[path], rows.take(chosen)
        elif path in fences:
            parts = enumerate(fences[path].share_out(rows.X, chosen))
            pending += [((*path, place), chosen[part]) for place, part in parts if len(part)]


def _train(
    surveyor: Surveyor, template: SVC, labels: Labels, plot: Plot, rows: Labelled
) -> Trained:
    return train_cells(surveyor, template, _distinct(labels, rows), plot)
