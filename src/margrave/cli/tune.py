"""`margrave tune`."""

from __future__ import annotations

import time
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from margrave.cli import grids, methods, options, train, workers
from margrave.cli.console import aligned, emit, say, watched
from margrave.cli.methods import METHODS
from margrave.cli.plotting import check_plot, plot_option, save_plot
from margrave.cli.startup import importing
from margrave.cli.trials import (
    SUPERVISED,
    scoring_for,
    scoring_option,
    show_once,
)
from margrave.io.options import Reading, Roles

if TYPE_CHECKING:
    from margrave.io.training_set import TrainingSet

_HALVING_ROWS = 20_000


class _Searched(NamedTuple):
    data: TrainingSet
    search: Any
    caught: list[warnings.WarningMessage]


@click.command(
    "tune",
    epilog="""\b
Examples:
  margrave tune svmguide1 -o best.model
  margrave tune people.csv --target income -o income.model --plot scores.png
  margrave tune a9a.xz -o adult.model --grid C=1,10,100 --gamma 0.05""",
)
@click.argument("path", metavar="DATA", type=options.DATA_OR_FOLDER)
@click.option("-o", "--output", required=True, type=options.OUTPUT, help="The model to write.")
@click.option(
    "--method",
    type=click.Choice(SUPERVISED),
    metavar="NAME",
    help=f"One of {', '.join(SUPERVISED)}. Default: svc or svr, by the target.",
)
@grids.grid_option
@click.option("--folds", type=click.IntRange(2), default=5, metavar="N", help="Default: 5.")
@scoring_option
@click.option(
    "--halving/--no-halving",
    default=None,
    help=f"Drop poor candidates on part of the rows. Default: above {_HALVING_ROWS:,} rows.",
)
@click.option(
    "--top", type=click.IntRange(1), default=10, metavar="N", help="Results to list. Default: 10."
)
@plot_option
@options.role_options
@train.class_weight_option
@methods.parameter_options
@options.reading_options
@options.quiet_option
@workers.on_a_cluster
def command(
    path: str,
    output: str,
    method: str | None,
    grid: dict[str, list[Any]],
    folds: int,
    scoring: str | None,
    halving: bool | None,
    top: int,
    plot: str | None,
    roles: Roles,
    class_weight: tuple[str, ...],
    settings: dict[str, Any],
    reading: Reading,
    quiet: bool,
) -> None:
    """Cross-validate parameters, and save the best model.

    It searches C and gamma, or what the method has in their place, unless an option fixes them.
    LIBSVM text and NPZ are tried with and without scaling, unless --scale or --no-scale is given.
    On a cluster, the rows are read here, and each worker gets a copy and a share of the fits.
    """
    with importing():
        from sklearn.model_selection import KFold, StratifiedKFold

        from margrave.io.model_file import save
        from margrave.io.training_set import read_training_set
        from margrave.search import SearchCV

    options.check_output(output, path)
    check_plot(plot, path, output)
    tell = (lambda *_: None) if quiet else say
    data = read_training_set(path, reading, train.with_task_of(method, roles))
    scoring, method = scoring_for(data, scoring), method or methods.default_method(data.task)
    tell(*train.describe(data))
    if class_weight:
        settings["class_weight"] = train.class_weights(class_weight, data)
    estimator = methods.configure(METHODS[method].build(), settings)
    splitter = StratifiedKFold if data.task == "classify" else KFold
    cv = splitter(folds, shuffle=True, random_state=settings["random_state"])
    halving = data.X.shape[0] > _HALVING_ROWS if halving is None else halving

    started, forms, searches = time.perf_counter(), _forms(data, roles), {}
    for form, rows in forms.items():
        with warnings.catch_warnings(record=True) as caught:
            values = grids.complete(grid, estimator, settings, rows)
            tell(f"Searching {form}{' by halving' * halving}: {grids.describe(values)}")
            search = SearchCV(estimator, values, scoring=scoring, cv=cv, refit=False)
            search.set_params(halving=halving, random_state=cv.random_state)
            _fit(search.set_params(verbose=watched() and not quiet), rows)
        searches[form] = _Searched(rows, search, caught)
    data, search, caught = max(searches.values(), key=lambda each: each.search.best_score_)

    with warnings.catch_warnings(record=True) as final:
        estimator.set_params(**search.best_params_)
        data.fit(methods.configure(estimator, {"verbose": watched() and not quiet}))
    methods.configure(estimator, {"verbose": False, "n_jobs": None})
    save(data.model(estimator), output)
    show_once(caught + final)
    if not quiet:
        emit("\n".join([*_table(searches, scoring, top), ""]))
    tell(*grids.edges(search.param_grid, search.best_params_))
    tell(f"Tuned {method} in {time.perf_counter() - started:.2f} s", f"Saved {output}")
    if plot:
        from margrave.plot import SearchDisplay

        save_plot(SearchDisplay.from_search(search, score_name=f"Mean held-out {scoring}"), plot)


def _forms(data: TrainingSet, roles: Roles) -> dict[str, TrainingSet]:
    """The rows as they will be tried. The first wins a tie."""
    import numpy as np

    if data.format not in ("libsvm", "npz") or roles.scale is not None:
        return {"the rows": data}
    scaled: Any = data.scaled()
    if scaled.preparation.centre is None and (scaled.preparation.scale == 1).all():
        return {"the rows": data if np.array_equal(scaled.y, np.asarray(data.y)) else scaled}
    return {"scaled": scaled, "unscaled": data}


def _fit(search: Any, data: TrainingSet) -> None:
    """Fit, and put scikit-learn's reports of failure into a sentence."""
    import numpy as np

    try:
        data.fit(search)
    except ValueError as error:
        if "fits failed" not in str(error):
            raise
        raise ValueError(str(error).strip().rpartition("Error: ")[2]) from error
    if np.isnan(search.best_score_):
        raise ValueError(f"no candidate has a {search.scoring} on every fold. Try fewer --folds")


def _table(searches: dict[str, _Searched], scoring: str, top: int) -> list[str]:
    """The best candidates. Under halving, those of the later rounds come first."""
    import numpy as np

    entries = []
    for form, (_, search, _) in searches.items():
        results = search.cv_results_
        latest = {repr(params): number for number, params in enumerate(results["params"])}
        for number in latest.values():
            params, score = results["params"][number], results["mean_test_score"][number]
            entry = {"rows": form} if len(searches) > 1 else {}
            entry |= {grids.short(name): grids.spelt(value) for name, value in params.items()}
            count = results["n_resources"][number] if search.halving else 0
            entry |= {"tried on": f"{count:,}"} if count else {}
            entry |= {
                scoring: "failed" if np.isnan(score) else f"{score:.4f}",
                "± over folds": f"{results['std_test_score'][number]:.4f}",
                "fit (s)": f"{results['mean_fit_time'][number]:.3f}",
            }
            entries.append(((bool(np.isnan(score)), -count, -score), entry))
    entries.sort(key=lambda each: each[0])
    return aligned([list(entries[0][1]), *(list(entry.values()) for _, entry in entries[:top])])
