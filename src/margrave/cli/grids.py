"""The values that `margrave tune` tries."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from margrave.cli import methods

if TYPE_CHECKING:
    from margrave.io.training_set import TrainingSet

Grid = dict[str, list[Any]]

_GAMMA_FACTORS = [4.0**power for power in range(-2, 3)]  # times "scale"
_DEFAULTS: Grid = {"C": [4.0**power for power in range(-1, 5)], "nu": [0.05, 0.1, 0.2, 0.4, 0.6]}


def _parse(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> Grid:
    grid: Grid = {}
    for item in items:
        name, values = map(str.strip, item.partition("=")[::2])
        words = [word.strip() for word in values.split(",")]
        if not name or not all(words):
            raise click.BadParameter(f"expected NAME=VALUE,VALUE, but found {item!r}")
        grid[name] = list(dict.fromkeys([*grid.get(name, []), *map(methods.literal, words)]))
    return grid


grid_option = click.option(
    "--grid",
    multiple=True,
    callback=_parse,
    metavar="NAME=A,B",
    help="The values to try for a parameter, by its name in the library.",
)


def complete(given: Grid, estimator: Any, settings: Mapping[str, Any], data: TrainingSet) -> Grid:
    """The user's values under their full names, and our own for what nobody has settled."""
    from sklearn.base import clone

    for name, values in given.items():
        if name in settings and name != "random_state":
            raise click.UsageError(f"{name} is given both as one value and in --grid")
        methods.configure(clone(estimator), {name: values[0]})  # refuses an unknown name
    params = estimator.get_params()
    paths = {short(path): path for path in sorted(params, key=len, reverse=True)}
    grid = {paths.get(name, name): values for name, values in given.items()}
    # A parameter left at "auto" is chosen by each fit itself.
    defaults = {
        paths[name]: values
        for name, values in _DEFAULTS.items()
        if name in paths and params[paths[name]] != "auto"
    }
    if any(kernel != "linear" for kernel in grid.get(paths["kernel"], [params[paths["kernel"]]])):
        defaults[paths["gamma"]] = [float(f"{_scale(data) * f:.3g}") for f in _GAMMA_FACTORS]
    fixed = {short(name) for name in settings}
    return {path: values for path, values in defaults.items() if short(path) not in fixed} | grid


def _scale(data: TrainingSet) -> float:
    """What `gamma="scale"` stands for."""
    import numpy as np

    from margrave import SVC
    from margrave.estimator.gamma import resolve_kernel
    from margrave.estimator.inputs import check_features, check_weights

    model, count = SVC(), data.X.shape[0]
    X, weights = check_features(model, data.X, reset=True), check_weights(data.weights, count)
    return resolve_kernel(model, X, np.arange(count), weights).gamma


def short(path: str) -> str:
    return path.rpartition("__")[2]


def spelt(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def describe(grid: Grid) -> str:
    lists = (f"{short(name)} {', '.join(map(spelt, values))}" for name, values in grid.items())
    return "; ".join(lists) or "one candidate"


def edges(grid: Grid, best: Mapping[str, Any]) -> list[str]:
    """A remark for each best value beyond which nothing was tried."""
    return [
        f"The best {short(name)} is the {end} tried. To go further: --grid {short(name)}=A,B"
        for name, values in grid.items()
        if len(values) > 2 and all(isinstance(value, int | float) for value in values)
        for end, value in (("least", min(values)), ("greatest", max(values)))
        if best[name] == value
    ]
