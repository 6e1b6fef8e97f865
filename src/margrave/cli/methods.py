"""The methods that `--method` names, and the options that set their parameters."""

import contextlib
import importlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import click

import margrave
from margrave.cli.options import bundle, device_option, jobs_option
from margrave.io.options import Task


class Method(NamedTuple):
    """A public estimator, and the sampler of `margrave.reduce` that it is given, if any."""

    estimator: str
    task: Task = "classify"
    reducer: str | None = None
    wraps_svc: bool = False

    def build(self) -> Any:
        parts = {"estimator": margrave.SVC()} if self.wraps_svc else {}
        if self.reducer is not None:
            parts["reducer"] = self.build_reducer()
        return getattr(margrave, self.estimator)(**parts)

    def build_reducer(self) -> Any:
        return getattr(importlib.import_module("margrave.reduce"), str(self.reducer))()


METHODS = {
    "svc": Method("SVC"),
    "nu-svc": Method("NuSVC"),
    "svr": Method("SVR", "regress"),
    "nu-svr": Method("NuSVR", "regress"),
    "one-class": Method("OneClassSVM", "one-class"),
    "edge-kmeans": Method("ReducedSVC", reducer="EdgeKMeans", wraps_svc=True),
    "cure": Method("ReducedSVC", reducer="CURE", wraps_svc=True),
    "density-edges": Method("ReducedSVC", reducer="DensityEdges", wraps_svc=True),
    "cluster-centers": Method("ReducedSVC", reducer="ClusterCenters", wraps_svc=True),
    "random-subset": Method("ReducedSVC", reducer="RandomSubset", wraps_svc=True),
    "local": Method("LocalSVC", wraps_svc=True),
    "igepsvm": Method("IGEPSVM"),
    "gepsvm": Method("GEPSVM"),
    "twin": Method("TwinSVM"),
    "proximal": Method("ProximalSVM"),
    "lagrangian": Method("LagrangianSVM"),
    "rsvm": Method("RSVM"),
}

# Each applies wherever it can, and is no error where it cannot.
_OPTIONAL = {"n_jobs", "verbose", "random_state"}


def default_method(task: Task) -> str:
    return next(name for name, method in METHODS.items() if method.task == task)


def method_name(estimator: Any) -> str:
    """The name that `--method` has for an estimator, or else its class's."""
    reducer = getattr(estimator, "reducer_", getattr(estimator, "reducer", None))
    classes = type(estimator).__name__, reducer and type(reducer).__name__
    names = (name for name, each in METHODS.items() if (each.estimator, each.reducer) == classes)
    return next(names, classes[0])


def configure(estimator: Any, settings: Mapping[str, Any]) -> Any:
    """Set each parameter by its own name, in the estimator or else in those that it holds."""
    paths = list(estimator.get_params())
    for name, value in settings.items():
        matches = (
            [name] if name in paths else [path for path in paths if path.endswith(f"__{name}")]
        )
        if not matches and name not in _OPTIONAL:
            known = ", ".join(sorted({path.rpartition("__")[2] for path in paths}))
            raise click.UsageError(
                f"{method_name(estimator)} has no parameter {name}. It has {known}"
            )
        estimator.set_params(**dict.fromkeys(matches, value))
    return estimator


def literal(text: str) -> Any:
    """A number, true, false or none if the text spells one, and otherwise the text."""
    for parse in int, float:
        with contextlib.suppress(ValueError):
            return parse(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def pairs(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> dict[str, Any]:
    """NAME=VALUE items."""
    for item in items:
        if "=" not in item:
            raise click.BadParameter(f"expected NAME=VALUE, but found {item!r}")
    return {name: literal(value) for name, _, value in (item.rpartition("=") for item in items)}


def given(extra: dict[str, Any], **values: Any) -> dict[str, Any]:
    """The parameters that the user set."""
    return {name: value for name, value in values.items() if value is not None} | extra


seed_option = click.option(
    "--seed", "random_state", default=0, metavar="N", help="For methods that sample. Default: 0."
)
size_option = click.option(
    "--size", type=literal, metavar="ROWS|SHARE", help="What a reducer keeps: 5000, or 0.1."
)
set_option = click.option(
    "--set",
    "extra",
    multiple=True,
    callback=pairs,
    metavar="NAME=VALUE",
    help="Any other parameter, by its name in the library.",
)

parameter_options = bundle(
    "settings",
    given,
    click.option("-C", "C", type=literal, metavar="FLOAT", help="The cost of a violated margin."),
    click.option("--kernel", type=click.Choice(["rbf", "linear", "poly", "sigmoid"])),
    click.option("--gamma", type=literal, metavar="FLOAT|scale|auto", help="Default: scale."),
    click.option("--degree", type=int, help="Of the polynomial kernel. Default: 3."),
    click.option("--coef0", type=float, help="Of the polynomial and sigmoid kernels. Default: 0."),
    click.option("--nu", type=literal, metavar="FLOAT", help="For the methods that have a ν."),
    click.option("--epsilon", type=float, help="The half-width of SVR's tube. Default: 0.1."),
    click.option("--tol", type=float, help="The gap at which to stop. Default: 0.001."),
    size_option,
    click.option(
        "--refine", type=literal, metavar="N|auto|exact", help="Rounds after a reducer's first fit."
    ),
    click.option(
        "--landmarks", "n_landmarks", type=literal, metavar="N|all", help="For the six planes."
    ),
    click.option("--probability", flag_value=True, default=None, help="Fit probabilities too."),
    click.option("--max-time", type=float, metavar="SECONDS", help="Stop with the best so far."),
    click.option("--cache-size", type=float, metavar="MB", help="Memory for kernel values."),
    jobs_option,
    device_option,
    seed_option,
    set_option,
)
