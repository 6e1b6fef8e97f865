"""Dividing a search into groups of fits that share work, and that need nothing from each other."""

import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from sklearn.base import clone

from margrave.runtime.job import side_by_side, time_left
from margrave.search.folds import Fold, Trial
from margrave.search.machines import MachinePath
from margrave.search.paths import Path, Step, last_step
from margrave.search.planes import PlanePath, Summed, sum_once

Candidate = dict[str, Any]
Record = dict[str, Any]  # one fit's scores and times, under scikit-learn's names


@dataclass(frozen=True)
class Group:
    """A path of candidates on some folds."""

    estimator: Any  # unfitted, with the parameters that the candidates have in common
    path: type[Path] | None
    candidates: list[int]
    steps: list[Step]
    folds: Sequence[int]


@dataclass
class Findings:
    records: dict[tuple[int, int], Record] = field(default_factory=dict)  # by candidate and fold
    summed: Summed | None = None  # all the rows, if the group has summed them


def configured(estimator: Any, candidate: Candidate) -> Any:
    return clone(estimator).set_params(**clone(candidate, safe=False))


def plan(estimator: Any, candidates: list[Candidate], folds: int, apart: bool) -> list[Group]:
    """Groups that hold each candidate on each fold once. The rows may be `apart`, on a cluster."""
    families: dict[Any, list[tuple[Step, int, Any]]] = {}
    for number, candidate in enumerate(candidates):
        model = configured(estimator, candidate)
        prefix, last = last_step(model)
        path = _path_of(last, [PlanePath] if apart else [MachinePath, PlanePath])
        free = [name for name in path.free_parameters(last) if hasattr(last, name)] if path else []
        fixed = sorted(set(candidate) - {prefix + name for name in free})
        # A grid hands the same objects to all its candidates, so identity tells equal values.
        key = tuple((name, _identity(candidate[name])) for name in fixed) if free else number
        step = {name: getattr(last, name) for name in free}
        families.setdefault((path if free else None, key), []).append((step, number, model))

    groups = []
    for (path, _), members in families.items():
        members.sort(key=lambda each: [_size(value) for value in each[0].values()])
        steps, numbers, models = map(list, zip(*members, strict=True))
        together = path is PlanePath and not apart and last_step(models[0])[1] is models[0]
        for some in [range(folds)] if together else [[fold] for fold in range(folds)]:
            groups.append(Group(models[0], path, numbers, steps, some))
    # A narrow kernel is slow to fit, and threads end together if slow work comes first.
    return sorted(groups, key=lambda group: -_size(getattr(_last(group), "gamma", 0)))


def has_deadline(estimator: Any) -> bool:
    params = estimator.get_params().items()
    return any(name.endswith("max_time") and value is not None for name, value in params)


def _last(group: Group) -> Any:
    return last_step(group.estimator)[1]


def _path_of(model: Any, paths: list[Any]) -> type[Path] | None:
    """A subclass may fit in a way of its own, and a faulty candidate must fail alone."""
    for path in paths:
        if isinstance(model, path.suits) and type(model).__module__.startswith("margrave."):
            with suppress(ValueError):
                model._validate_params()
                return path
    return None


def _identity(value: Any) -> Any:
    return (type(value), value) if isinstance(value, str | Real) else id(value)


def _size(value: Any) -> float:
    return float(value) if isinstance(value, Real) else 0.0


def run(group: Group, trial: Trial, tick: Callable[[], None] = lambda: None) -> Findings:
    """Fit and score a group, calling `tick` after each fit."""
    findings, by_fold, started = Findings(), None, time.perf_counter()
    if len(group.folds) > 1:
        with suppress(ValueError, TypeError):  # each fold will meet the fault, and report it
            shared = sum_once(
                clone(group.estimator), trial.X, trial.y, trial.splits, **trial.fit_params
            )
            findings.summed, by_fold = shared or (None, None)
    shared_seconds = (time.perf_counter() - started) / len(group.folds) / len(group.steps)

    def follow(number: int) -> None:
        fold = Fold(trial, trial.splits[number], group.estimator)
        walk = _Walk(group, fold.fit if by_fold is None else by_fold[number].fit)
        for position, candidate in enumerate(group.candidates):
            time_left()
            record = findings.records[candidate, number] = _record(walk, position, fold)
            record["fit_time"] += shared_seconds
            tick()

    side_by_side(follow, group.folds)
    return findings


class _Walk:
    """One model's way along a path. After a failure it starts afresh at the next step."""

    def __init__(self, group: Group, fit: Callable[[Any], None]) -> None:
        self._group, self._fit = group, fit
        self._model: Any = None
        self._first = 0

    def fitted(self, position: int) -> Any:
        model, self._model, group = self._model, None, self._group
        if model is None:
            model, self._first = clone(group.estimator), position
            if group.path is not None:
                group.path.adopt(last_step(model)[1], group.steps[position:])
            self._fit(model)
        else:
            last_step(model)[1].advance(position - self._first)
        self._model = model
        return model


def _record(walk: _Walk, position: int, fold: Fold) -> Record:
    trial, started = fold.trial, time.perf_counter()
    record: Record = {"fit_error": None, "score_time": 0.0}
    try:
        model = walk.fitted(position)
    except Exception:
        if trial.error_score == "raise":
            raise
        record["fit_error"] = traceback.format_exc()
    record["fit_time"] = time.perf_counter() - started
    failed = record["fit_error"] is not None
    record["test_scores"] = trial.failed_scores() if failed else fold.test_scores(model)
    record["score_time"] = time.perf_counter() - started - record["fit_time"]
    if trial.scores_training_rows:
        record["train_scores"] = trial.failed_scores() if failed else fold.train_scores(model)
    return record
