"""LocalSVC: fence off regions that a worker can hold, send each its rows, and train there."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from margrave.cluster.partitions import Partitions
from margrave.cluster.shuffle import regroup
from margrave.cluster.tasks import active_client, compute, overheard, retold
from margrave.compose import LocalSVC
from margrave.compose.base import pin_to_all_rows
from margrave.compose.cells import Fence, Path, Plot, Surveyor
from margrave.compose.local import Trained, train_cells
from margrave.estimator.inputs import Labels
from margrave.planes.sampling import Labelled
from margrave.reduce.distinct import Distinct
from margrave.runtime.arrays import Indices
from margrave.runtime.job import report
from margrave.svm import SVC

_BUNDLE_LOAD, _TASKS_PER_THREAD = 0.5, 8

Fences = dict[Path, Fence]


def fit(model: LocalSVC, rows: Partitions, template: SVC) -> None:
    firsts = rows.map(lambda part: part.rows.X[[0]].copy())
    surveyor = model._surveyor(next(row for row in map(compute, firsts) if row is not None))
    shortlist = partial(_shortlist, surveyor, rows.labels)
    moments, drawn = rows.survey(lambda part: shortlist(part.rows), lambda a, b: shortlist(a + b))
    pin_to_all_rows(template, model, rows.labels, lambda: moments)

    fences, plots = _survey(surveyor, rows, drawn)

    report("training cells", regions=len(plots))
    bundles = _bundles(plots)
    cut = partial(_cut, rows.labels, fences, bundles)
    train = partial(overheard, _train, surveyor, template, rows.labels, fences)
    copies = (1 + model.overlap) ** len(plots[-1].path)
    row_bytes = copies * 8 * (drawn.X.size / len(drawn) + 2)
    trained = Trained({path: fence.centres for path, fence in fences.items()}, {})
    for centres, cells in chain(*retold(regroup(rows, cut, train, bundles, row_bytes))):
        trained.centres.update(centres)
        trained.cells.update(cells)
    model.classes_ = rows.labels.classes
    model._keep(trained, template)


def _survey(surveyor: Surveyor, rows: Partitions, drawn: Labelled) -> tuple[Fences, list[Plot]]:
    """Divide all space, and then with a pass for each level, whatever is too large for a worker."""
    fences: Fences = {}
    plots, level = [], [surveyor.all_space(surveyor.keys(drawn.X))]
    found = [_fence(surveyor, rows.labels, level[0], drawn)]
    while True:
        fences |= {plot.path: fence for plot, fence in zip(level, found, strict=True) if fence}
        parts = [part for fence in found if fence for part in fence.plots]
        plots += [plot for plot in level if plot.path not in fences]
        plots += [part for part in parts if part.load <= 1]
        if not (level := [part for part in parts if part.load > 1]):
            return fences, plots
        report("dividing", regions=len(level))
        cut = partial(_cut_samples, surveyor, rows.labels, fences, level)
        found = regroup(rows, cut, partial(_fence, surveyor, rows.labels), level)


def _bundles(plots: list[Plot]) -> list[list[Plot]]:
    """The plots of each task. Small ones go together, while that leaves every thread several."""
    threads = sum(client.nthreads().values()) if (client := active_client()) else 1
    most = min(sum(plot.load for plot in plots) / _TASKS_PER_THREAD / max(threads, 1), _BUNDLE_LOAD)
    bundles: list[list[Plot]] = []
    load = math.inf
    for plot in plots:
        if (load := load + plot.load) > most:
            bundles.append([])
            load = plot.load
        bundles[-1].append(plot)
    return bundles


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
    labels: Labels, fences: Fences, bundles: list[list[Plot]], rows: Labelled
) -> Iterator[tuple[int, Labelled]]:
    """The rows that are in each bundle of plots, if any."""
    rows, found = _merged(labels, rows), defaultdict(list)
    numbers = {plot.path: number for number, bundle in enumerate(bundles) for plot in bundle}
    on_the_way = {path[:depth] for path in numbers for depth in range(len(path))}
    pending: list[tuple[Path, Indices]] = [((), np.arange(len(rows)))]
    while pending:
        path, chosen = pending.pop()
        if path in numbers:
            found[numbers[path]].append(chosen)
        elif path in on_the_way:
            parts = enumerate(fences[path].share_out(rows.X, chosen))
            pending += [((*path, place), chosen[part]) for place, part in parts if len(part)]
    return ((number, rows.take(np.unique(np.concatenate(some)))) for number, some in found.items())


def _cut_samples(
    surveyor: Surveyor, labels: Labels, fences: Fences, plots: list[Plot], rows: Labelled
) -> Iterable[tuple[int, Labelled]]:
    rows = rows.take(np.flatnonzero(surveyor.keys(rows.X) <= max(plot.bound for plot in plots)))
    return _cut(labels, fences, [[plot] for plot in plots], rows) if len(rows) else []


def _train(
    surveyor: Surveyor,
    template: SVC,
    labels: Labels,
    fences: Fences,
    plots: list[Plot],
    rows: Labelled,
) -> list[Trained]:
    parts = _cut(labels, fences, [[plot] for plot in plots], rows) if plots[1:] else [(0, rows)]
    return [train_cells(surveyor, template, _distinct(labels, some), plots[n]) for n, some in parts]
