"""`SearchCV`: scikit-learn's grid search, with the fits arranged so that they share work."""

import itertools
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import is_classifier
from sklearn.metrics._scorer import _MultimetricScorer
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.model_selection._validation import (
    _insert_error_scores,
    _warn_or_raise_about_fit_failures,
)
from sklearn.utils import check_random_state, indexable
from sklearn.utils.validation import _check_method_params, _num_samples

from margrave.estimator.base import Estimator, is_dask
from margrave.runtime.job import running, side_by_side
from margrave.runtime.progress import Progress
from margrave.search import groups, halving
from margrave.search.folds import Split, Trial, for_metrics
from margrave.search.groups import Candidate, Findings, Group, Record
from margrave.search.paths import last_step
from margrave.search.planes import Summed


class SearchCV(GridSearchCV):
    """`GridSearchCV`, made faster by sharing work between the fits of margrave's estimators.

    The kernel machines start each C, ν or ε from the solution for the last. `IGEPSVM`, `GEPSVM`
    and `ProximalSVM` get every value of their parameter from one pass over the rows. The steps
    of a pipeline are fitted to each fold's training rows, once for all such values.

    With an active Dask client, the fits run on its workers.

    Parameters
    ----------
    estimator : estimator
        Any estimator or pipeline.
    param_grid : dict or list of dict
        The values to try for each parameter.
    halving : bool, default=False
        Try all candidates on a part of the rows, then the best third on three times as many, and
        so on up to all rows. The first round has at least 2,000 training rows.
    random_state : int or RandomState, default=0
        The seed for the rows that halving draws.
    n_jobs : int, default=None
        The number of threads; None is the estimator's, which by default is every core.
    verbose : int, default=0
        Show progress on standard error.
    scoring, refit, cv, error_score, return_train_score
        As in `GridSearchCV`.
    pre_dispatch
        Ignored: threads share the data.

    Attributes
    ----------
    cv_results_ : dict
        As in `GridSearchCV`. With halving, there is an entry for each candidate in each round that
        it reached; "iter" is the round, and "n_resources" the rows that were split into folds.
    best_estimator_, best_params_, best_score_, best_index_, scorer_, n_splits_, refit_time_
        As in `GridSearchCV`. With halving, the best is that of the last round.

    Examples
    --------
    >>> from margrave import SVC, SearchCV
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(500, noise=0.2, random_state=0)
    >>> SearchCV(SVC(), {"C": [0.01, 1], "gamma": [0.01, 1]}).fit(X, y).best_params_
    {'C': 1, 'gamma': 1}
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **GridSearchCV._parameter_constraints,
        "halving": ["boolean"],
        "random_state": ["random_state"],
        "n_jobs": Estimator._parameter_constraints["n_jobs"],
    }

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        halving: bool = False,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.halving = halving
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, and refit the best to all rows.

        `params` go to the estimator's `fit` and to the scorer, and `groups` to the splitter.
        """
        self._validate_params()
        before = vars(self).copy()
        try:
            if is_dask(X):
                from margrave.search import spread

                rows, y, params = spread.for_folds(self.estimator, X, y, params)
                trial = self._trial(rows, y, params)
                self._conclude(replace(trial, X=X), *self._search(trial))
            else:
                trial = self._trial(X, y, params)
                self._conclude(trial, *self._search(trial))
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """The best estimator's score on these rows, by `scoring`."""
        with for_metrics(X):
            if is_dask(y) and self.scoring is not None:
                y = y.compute()
            return super().score(X, y, **params)

    def _trial(self, X: Any, y: Any, params: dict[str, Any]) -> Trial:
        scorer, _ = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(_check_method_params(X, params))
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        every = np.arange(_num_samples(X))  # a splitter may give lists or masks
        splits = [Split(every[a], every[b]) for a, b in cv.split(X, y, **routed.splitter.split)]
        if not splits:
            raise ValueError("No fits were performed: cv gave no splits.")
        return Trial(
            X,
            y,
            splits,
            dict(routed.estimator.fit),
            dict(routed.scorer.score),
            scorer,
            self.scoring,
            self.error_score,
            self.return_train_score,
        )

    def _search(self, trial: Trial) -> tuple[int, dict[int, Summed]]:
        """Set `cv_results_`. Return where its last round begins, and what that round summed."""
        candidates = list(ParameterGrid(self.param_grid))
        if not candidates:
            raise ValueError("No fits were performed: param_grid has no candidates.")
        self.n_splits_ = len(trial.splits)
        tried: list[Candidate] = []
        records: list[Record] = []
        rounds: dict[str, list[int]] = {"iter": [], "n_resources": []}
        for number, (share, splits) in enumerate(self._rounds(trial, len(candidates))):
            if number:
                scores = self.cv_results_[f"mean_test_{self._metric()}"][-len(candidates) :]
                candidates = halving.survivors(candidates, scores)
            found, summed = self._evaluate(candidates, replace(trial, splits=splits))
            tried, records = tried + candidates, records + found
            rounds["iter"] += [number] * len(candidates)
            rounds["n_resources"] += [round(share * _num_samples(trial.X))] * len(candidates)
            self.multimetric_ = isinstance(found[0]["test_scores"], dict)
            if self.multimetric_:
                self._check_refit_for_multimetric(found[0]["test_scores"])
            self.cv_results_: dict[str, Any] = self._format_results(
                tried, self.n_splits_, records, rounds if self.halving else None
            )
        return len(tried) - len(candidates), summed

    def _rounds(self, trial: Trial, candidates: int) -> Iterator[tuple[float, list[Split]]]:
        if not self.halving:
            yield 1.0, trial.splits
            return
        count = _num_samples(trial.X)
        classes = np.zeros(count, np.intp)
        if is_classifier(self.estimator) and np.size(trial.y) == count:
            classes = np.unique(np.ravel(trial.y), return_inverse=True)[1]
        order = check_random_state(self.random_state).permutation(count)
        for share in halving.shares(candidates, min(len(train) for train, _ in trial.splits)):
            yield share, halving.thinned(trial.splits, share, classes, order)

    def _metric(self) -> str:
        if self.multimetric_ and not isinstance(self.refit, str):
            raise ValueError("To halve by several metrics, refit must name the one that decides.")
        return self.refit if self.multimetric_ else "score"

    def _evaluate(
        self, candidates: list[Candidate], trial: Trial
    ) -> tuple[list[Record], dict[int, Summed]]:
        """A record for each candidate and fold, and by candidate any sums over all the rows."""
        planned = groups.plan(self.estimator, candidates, len(trial.splits), is_dask(trial.X))
        with self._counting(len(candidates) * len(trial.splits)) as tick:
            findings = self._run(planned, trial, tick)
        by_fit = {fit: record for each in findings for fit, record in each.records.items()}
        records = [by_fit[fit] for fit in sorted(by_fit)]
        _warn_or_raise_about_fit_failures(records, self.error_score)
        if callable(self.scoring):
            _insert_error_scores(records, self.error_score)
        return records, {
            candidate: each.summed
            for group, each in zip(planned, findings, strict=True)
            for candidate in group.candidates
            if each.summed is not None
        }

    def _run(self, planned: list[Group], trial: Trial, tick: Callable[[], None]) -> list[Findings]:
        """Run the groups side by side, on threads or, if there is one, on the cluster."""
        if is_dask(
            trial.X
        ):  # each fit fills the cluster, and a waiting thread could not be stopped
            return [groups.run(group, trial, tick) for group in planned]
        if _has_client():
            from margrave.search import spread

            if (found := spread.run(planned, trial, tick)) is not None:
                return found
        config = get_config()

        def run(group: Group) -> Findings:
            with config_context(**config):
                return groups.run(group, trial, tick)

        with ExitStack() as stack:
            # scikit-learn's checks swap the warning filters, and threads may leave them swapped.
            stack.enter_context(warnings.catch_warnings())
            # A fit that joined the search's job would lose its own deadline.
            if not any(groups.has_deadline(group.estimator) for group in planned):
                stack.enter_context(running(self._threads()))
            return side_by_side(run, planned)

    def _threads(self) -> int | None:
        return self.n_jobs or getattr(last_step(self.estimator)[1], "n_jobs", None)

    @contextmanager
    def _counting(self, fits: int) -> Iterator[Callable[[], None]]:
        if not self.verbose:
            yield lambda: None
            return
        done = itertools.count(1)
        with closing(Progress()) as line:
            yield lambda: line.show(f"searching, {next(done):,} of {fits:,} fits done", {})

    def _conclude(self, trial: Trial, last_round: int, summed: dict[int, Summed]) -> None:
        results, scorer = self.cv_results_, trial.scorer
        self.scorer_ = scorer._scorers if isinstance(scorer, _MultimetricScorer) else scorer
        if self.multimetric_ and not self.refit:
            return
        if callable(self.refit):
            self.best_index_ = self._select_best_index(self.refit, None, results)
        else:
            ranks = results[f"rank_test_{self._metric()}"]
            self.best_index_ = last_round + ranks[last_round:].argmin()
            self.best_score_ = results[f"mean_test_{self._metric()}"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]
        if self.refit:
            self._refit(trial, summed.get(self.best_index_ - last_round))

    def _refit(self, trial: Trial, summed: Summed | None) -> None:
        best, started = groups.configured(self.estimator, self.best_params_), time.perf_counter()
        with ExitStack() as stack:
            if not groups.has_deadline(best):
                stack.enter_context(running(self._threads(), verbose=self.verbose))
            if summed is not None:
                summed.fit(best)
            else:
                best.fit(
                    *([trial.X] if trial.y is None else [trial.X, trial.y]), **trial.fit_params
                )
        self.best_estimator_, self.refit_time_ = best, time.perf_counter() - started
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_


def _has_client() -> bool:
    try:
        return "distributed" in sys.modules and bool(sys.modules["distributed"].default_client())
    except ValueError:
        return False
