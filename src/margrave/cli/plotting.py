"""The option `--plot`, and saving its picture."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from margrave.cli import options

if TYPE_CHECKING:
    from margrave.io.reduced_file import Reduced
    from margrave.io.training_set import TrainingSet

_FORMATS = "png", "svg", "pdf"


def _prepare(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    """Refuse now, and not after the work, a picture that could not be made."""
    if path is None:
        return None
    if _format(path) not in _FORMATS:
        raise click.BadParameter(f"{path} must end in .{', .'.join(_FORMATS)}")
    from margrave.plot.style import require_matplotlib

    try:
        require_matplotlib()
    except ImportError as error:
        raise click.ClickException(str(error)) from error
    import matplotlib

    matplotlib.use("agg")  # needs no screen
    return path


plot_option = click.option(
    "--plot", type=options.OUTPUT, callback=_prepare, help="Save a picture: .png, .svg or .pdf."
)


def check_plot(path: str | None, *others: str | None) -> None:
    """Refuse a picture that cannot be written, or that would replace the command's other files."""
    if path is not None:
        options.check_output(path, *filter(None, others))


def save_plot(display: Any, path: str) -> None:
    """Write a drawn display's figure, all or nothing, and close it."""
    from matplotlib import pyplot

    from margrave.io.files import replaced

    with replaced(path) as file:
        display.figure_.savefig(file, format=_format(path), dpi=150)
    pyplot.close(display.figure_)


def check_drawable(path: str | None, data: TrainingSet) -> None:
    if path is not None and data.task != "regress" and data.X.shape[1] < 2:
        raise click.UsageError("--plot needs at least two features to place the rows")


def draw_model(estimator: Any, data: TrainingSet) -> Any:
    """A classifier's regions, or a regressor's predictions against the truth."""
    from sklearn.pipeline import make_pipeline

    from margrave.plot import DecisionDisplay

    if data.task == "regress":
        return _draw_errors(estimator, data)
    scaler, names = _own_units(data)
    return DecisionDisplay.from_estimator(
        make_pipeline(scaler, estimator),
        scaler.inverse_transform(data.X),
        data.y,
        feature_names=names,
        class_names=None if data.y is None else list(data.classes()),
    )


def draw_reduction(reduced: Reduced, data: TrainingSet) -> Any:
    from margrave.plot import ReductionDisplay

    assert data.y is not None
    scaler, names = _own_units(data)
    X, made = map(scaler.inverse_transform, (data.X, reduced.made))
    parts = reduced.kept, made, reduced.y[len(reduced.kept) :]
    classes = list(data.classes())
    return ReductionDisplay.from_rows(X, data.y, *parts, feature_names=names, class_names=classes)


def _draw_errors(estimator: Any, data: TrainingSet) -> Any:
    import numpy as np
    from matplotlib import pyplot, ticker
    from sklearn.metrics import PredictionErrorDisplay

    from margrave.plot.style import plain
    from margrave.plot.view import thinned

    assert data.y is not None
    rows, target = thinned(np.zeros(len(data.y), int), 1500), data.target
    both = np.array([data.y[rows], estimator.predict(data.X[rows])]) * target.scale + target.centre
    _, ax = pyplot.subplots(layout="constrained")
    display = PredictionErrorDisplay(y_true=both[0], y_pred=both[1])
    display.plot(ax, kind="actual_vs_predicted", scatter_kwargs={"s": 10, "linewidths": 0})
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(ticker.MaxNLocator(5))
    name = plain(target.name or "target")
    ax.set(xlabel=f"Predicted {name}", ylabel=f"Actual {name}", title="Training rows")
    return display


def _own_units(data: TrainingSet) -> tuple[Any, list[str] | None]:
    """For two numeric columns, their names and their scaling, so that the axes can undo it."""
    import numpy as np
    from sklearn.preprocessing import FunctionTransformer

    from margrave.io.preparation import NumberColumn, Scaling
    from margrave.io.soundness import dense

    if data.X.shape[1] != 2 or data.preparation is None:
        return FunctionTransformer(), None
    names: list[str] | None = None
    centre: Any
    if isinstance(scaling := data.preparation, Scaling):
        centre, scale = 0 if scaling.centre is None else scaling.centre, scaling.scale
    else:
        names, columns = [], []
        for column in scaling.features:
            if isinstance(column, NumberColumn):
                names.append(column.name + " (seconds since 1970)" * column.is_date)
                columns.append((column.centre, column.scale))
            else:
                names += [f"{column.name} is {category}" for category in column.categories]
                columns += [(0, 1)] * column.width
        centre, scale = np.transpose(columns)
    steps = lambda X: (X - centre) / scale, lambda X: dense(X) * scale + centre
    return FunctionTransformer(*steps), names


def _format(path: str) -> str:
    return Path(path).suffix[1:].lower()
