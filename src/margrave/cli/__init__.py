"""The `margrave` command. Its modules import the library late, so that `--help` is instant."""

import gc
import re
import signal
import warnings
from typing import Any

import click

from margrave.cli import (
    compare,
    demo,
    inspect,
    predict,
    reduce,
    svm_predict,
    svm_scale,
    svm_train,
    train,
    tune,
)
from margrave.cli.console import say


class _Margrave(click.Group):
    """Shows errors and warnings as sentences."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
                return super().invoke(ctx)
        except click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError:
            raise
        except Exception as error:
            if ctx.params["traceback"]:
                raise
            raise click.ClickException(_cause(error)) from error


def _cause(error: Exception) -> str:
    match error:
        case OSError(filename=str(name), strerror=str(reason)):
            return f"{name}: {reason}"
        case MemoryError():
            return f"out of memory. {error}"
        case ValueError() | OSError() | OverflowError():
            # scikit-learn goes on to recommend its own estimators.
            return re.sub(r"\n\w+ does not accept missing values.*", "", str(error), flags=re.S)
    return f"{type(error).__name__}: {error} (`margrave --traceback ...` shows where)"


@click.group(
    "margrave",
    cls=_Margrave,
    epilog="""\b
Examples:
  margrave train people.csv --target income -o income.model
  margrave predict income.model new.csv > predictions.csv
  margrave svm-train -c 8 -g 0.05 a9a""",
)
@click.version_option(package_name="margrave")
@click.option("--traceback", is_flag=True, hidden=True)
def command(traceback: bool) -> None:
    """Train support vector machines on data too large for LIBSVM."""


_LIBSVM_TOOLS = svm_train, svm_predict, svm_scale
for _module in train, predict, tune, compare, inspect, reduce, demo, *_LIBSVM_TOOLS:
    command.add_command(_module.command)


def main() -> None:
    """The entry point."""
    # As an exception, a request to stop removes the temporary files on its way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command(prog_name="margrave")
    finally:
        gc.freeze()  # spares the exit a last search for cycles
