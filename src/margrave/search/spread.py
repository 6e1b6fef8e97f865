"""A search on a Dask cluster.

Rows in memory go to every worker, which then takes whole groups of fits. Rows that are already on
the cluster stay there, and each fit is spread over it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dask
from sklearn import config_context, get_config

from margrave import cluster
from margrave.cluster import pieces, tasks
from margrave.estimator.base import is_dask
from margrave.search import groups
from margrave.search.folds import Trial
from margrave.search.groups import Findings, Group


def for_folds(estimator: Any, X: Any, y: Any, params: dict[str, Any]) -> tuple[Any, Any, Any]:
    """Dask rows that folds can index, and in memory whatever a splitter or scorer reads."""
    cluster.trainer(estimator)
    lazy = {name: value for name, value in (params | {"y": y}).items() if is_dask(value)}
    with pieces.repeatably():
        params = params | {"y": y} | dask.compute(lazy)[0]
    return pieces.indexable(X), params.pop("y"), params


def run(planned: list[Group], trial: Trial, tick: Callable[[], None]) -> list[Findings] | None:
    """The findings of each group, or None if no client is active."""
    if (client := tasks.active_client()) is None:
        return None
    task, heard = tasks.remote(_search, trial, planned, get_config()), {}
    for number, result in tasks.as_they_end(client, task, len(planned)):
        heard[number] = result
        for _ in result[0].records:
            tick()
    return tasks.retold(heard[number] for number in range(len(planned)))


def _search(trial: Trial, planned: list[Group], config: dict[str, Any], number: int) -> tasks.Heard:
    group = planned[number]
    threads = {name: 1 for name in group.estimator.get_params() if name.endswith("n_jobs")}
    group = replace(group, estimator=groups.configured(group.estimator, threads))
    with config_context(**config):
        if groups.has_deadline(group.estimator):  # which it would lose in the task's own job
            return tasks.outside_jobs(tasks.overheard, groups.run, group, trial)
        return tasks.overheard(groups.run, group, trial)
