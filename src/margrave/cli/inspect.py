"""`margrave inspect`."""

from collections.abc import Iterator
from typing import Any

import click

from margrave.cli import methods, options
from margrave.cli.console import emit
from margrave.cli.startup import importing
from margrave.cli.train import fit_figures
from margrave.io.words import listed, printable


@click.command("inspect", epilog="\b\nExample:\n  margrave inspect income.model")
@click.argument("path", metavar="MODEL", type=options.MODEL)
def command(path: str) -> None:
    """Show a model's method, parameters, columns, classes and size."""
    with importing():
        from margrave.io.model_file import load_with_version

    model, version = load_with_version(path)
    for heading, text in [*_facts(model), ("format version", version)]:
        emit(f"{heading + ':' if heading else '':<17}{text}\n")


def _facts(model: Any) -> Iterator[tuple[str, object]]:
    from margrave.io.prepared_model import unwrapped

    estimator, preparation, target = unwrapped(model)
    yield "method", f"{methods.method_name(estimator)} ({type(estimator).__name__})"
    parameters = estimator.get_params().items()
    plain = (f"{name}={_brief(value)}" for name, value in parameters if not hasattr(value, "fit"))
    yield "parameters", ", ".join(plain)
    if hasattr(estimator, "gamma_"):
        yield "gamma in use", estimator.gamma_
    if target.name is not None:
        yield "target", printable(target.name)
    if (target.centre, target.scale) != (0, 1):
        yield "target scaling", f"less {target.centre:.6g}, over {target.scale:.6g}"
    if hasattr(estimator, "classes_"):
        yield "classes", listed(target.labels or estimator.classes_, 1000)
    scaled = ", scaled" if hasattr(preparation, "scale") else ""
    yield "features", f"{estimator.n_features_in_:,}{scaled}"
    if hasattr(estimator, "feature_names_in_"):
        yield "columns", listed(estimator.feature_names_in_, 1000)
    for position, column in enumerate(getattr(preparation, "features", ())):
        yield "" if position else "columns", f"{printable(column.name)}: {_treatment(column)}"
    yield from fit_figures(estimator).items()


def _treatment(column: Any) -> str:
    if hasattr(column, "categories"):
        return f"{column.width} categories: {listed(column.categories, 6)}"
    return (
        f"{'date in seconds' if column.is_date else 'number'}, {column.fill:.6g} if missing, "
        f"less {column.centre:.6g}, over {column.scale:.6g}"
    )


def _brief(value: Any) -> str:
    return f"array{value.shape}" if getattr(value, "ndim", 0) else printable(str(value))
