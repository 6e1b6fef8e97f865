"""Training and prediction on a Dask cluster. Only Dask input, or a client, brings this in."""

from collections.abc import Callable
from functools import partial
from typing import Any

try:
    import dask.array
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError("This needs Dask. Install it with `pip install 'margrave[dask]'`.") from error

from margrave.cluster import cells, exact, planes, prediction
from margrave.cluster.partitions import Partitions
from margrave.cluster.pieces import Miscounted
from margrave.compose import LocalSVC
from margrave.planes.one_pass import OnePass
from margrave.svm import SVC


def trainer(model: Any, method: str = "fit") -> Callable[..., None]:
    """How the model is fitted on a cluster. It raises if there is no way."""
    for kind, train in (SVC, exact.fit), (LocalSVC, cells.fit), (OnePass, planes.fit):
        if isinstance(model, kind) and method in ("fit", "_fit"):
            if train is exact.fit:
                exact.check(model)
            return train
    name = type(model).__name__ + ".partial_fit" * (method == "partial_fit")
    raise TypeError(
        f"{name} cannot train on Dask input, as it needs its rows in one place. SVC, LocalSVC, "
        "IGEPSVM, GEPSVM and ProximalSVM can, with fit. If the rows fit in memory, compute them."
    )


def fit(method: str, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Stand in for one of the model's fitting methods."""
    _fit(trainer(model, method), model, *args, **kwargs)
    return model


def _fit(
    train: Callable[..., None],
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    template: SVC | None = None,
) -> None:
    """A composite passes the `template` of its machines, which holds the class weights."""
    if template is not None:
        train = partial(train, template=template)
    rows = partial(Partitions, model, X, y, sample_weight, (template or model).class_weight)
    try:
        train(model, rows(guess=True))
    except Miscounted:
        train(model, rows(guess=False))


def predict(method: str, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Stand in for one of the model's predicting methods."""
    if method == "score":
        return prediction.score(model, *args, **kwargs)
    return prediction.predict(model, method, *args, **kwargs)
