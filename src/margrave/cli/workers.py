"""`--workers` and `--scheduler`: running a command on a Dask cluster."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import click

from margrave.cli import methods
from margrave.cli.options import Command

_DISTRIBUTED = "svc", "local", "igepsvm", "gepsvm", "proximal"
_PIECE_VALUES = 2**22


def on_a_cluster(command: Command) -> Command:
    """Add the options, and run the command with their client active."""

    @functools.wraps(command)
    def connecting(workers: int | None, scheduler: str | None, **values: Any) -> Any:
        if workers and scheduler:
            raise click.UsageError("give --workers or --scheduler, not both")
        with _connected(workers, scheduler) if are_asked_for() else nullcontext():
            return command(**values)

    click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster.")(connecting)
    return click.option(
        "--workers", type=click.IntRange(1), metavar="N", help="Start a Dask cluster here."
    )(connecting)


def are_asked_for() -> bool:
    given = click.get_current_context().params
    return bool(given["workers"] or given["scheduler"])


@contextmanager
def _connected(workers: int | None, address: Any) -> Iterator[None]:
    try:
        from margrave.cluster.tasks import PRIVATE
    except ImportError as error:
        raise click.ClickException(str(error)) from error
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        if workers:
            shares = {"n_workers": workers, "threads_per_worker": 1, "memory_limit": 1 / workers}
            address = stack.enter_context(LocalCluster(**shares, **PRIVATE))
        stack.enter_context(Client(address))
        yield


def check_method(name: str | None) -> None:
    if name not in (None, *_DISTRIBUTED):
        raise click.UsageError(
            f"{name} cannot train on a cluster. These methods can: {', '.join(_DISTRIBUTED)}"
        )


def handed_out(estimator: Any, X: Any) -> Any:
    """X on the cluster, if it was read here."""
    import dask.array as da
    from distributed import get_client

    from margrave.cluster.tasks import sending_data

    check_method(methods.method_name(estimator))
    if isinstance(X, da.Array):
        return X
    pieces = max(X.size // _PIECE_VALUES, 2 * sum(get_client().nthreads().values()), 1)
    with sending_data():
        return da.from_array(X, (X.shape[0] // pieces + 1, -1), False, asarray=False).persist()
