"""Options that several commands share."""

import codecs
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from margrave.io.options import Format, Reading, Roles, Task

Command = Callable[..., Any]

DATA = click.Path(exists=True, dir_okay=False, allow_dash=True)
DATA_OR_FOLDER = click.Path(exists=True, allow_dash=True)
MODEL = click.Path(exists=True, dir_okay=False)
OUTPUT = click.Path(dir_okay=False, readable=False)


def bundle(keyword: str, gather: Callable[..., Any], *options: Any) -> Callable[[Command], Command]:
    """A decorator that adds the options, and passes the command `keyword=gather(**values)`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(**values: Any) -> Any:
            gathered = gather(**{name: values.pop(name) for name in names})
            return command(**values, **{keyword: gathered})

        for option in reversed(options):
            option(gathering)
        names = [option.name for option in vars(gathering)["__click_params__"][-len(options) :]]
        return gathering

    return decorate


def commas(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """Lets a repeatable option also take a list."""
    return tuple(item.strip() for value in values for item in value.split(","))


def check_output(path: str, *inputs: str) -> None:
    """Refuse now, and not after the work, an output that cannot or must not be written."""
    from margrave.io.files import check_writable
    from margrave.io.formats import is_parquet

    check_writable(path)
    target = Path(path).resolve()
    is_input = any(Path(name).resolve() == target for name in inputs)
    in_folder = any(Path(name).resolve() in target.parents for name in inputs)
    if (is_input and not target.is_char_device()) or (in_folder and is_parquet(target)):
        raise click.UsageError(f"the output {path} would replace an input")


def _encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a text encoding") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


reading_options = bundle(
    "reading",
    Reading,
    click.option("--format", type=click.Choice(get_args(Format)), help="Default: by content."),
    click.option("--delimiter", metavar="CHAR", help=r"Between fields; \t is a tab."),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option("--skip", type=click.IntRange(0), metavar="N", help="Lines above the table."),
    click.option("--names", multiple=True, callback=commas, metavar="A,B", help="Column names."),
    click.option(
        "--encoding", default="utf-8", callback=_encoding, metavar="NAME", help="Default: utf-8."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--date-format", metavar="FORMAT", help="As for strptime: %d/%m/%Y."),
    click.option("--missing", multiple=True, metavar="TEXT", help="A cell that means no value."),
)

role_options = bundle(
    "roles",
    Roles,
    click.option("--target", metavar="COLUMN", help="What to predict: a name, or a position."),
    click.option("--weight", metavar="COLUMN", help="The weight of each row."),
    click.option(
        "--ignore", multiple=True, callback=commas, metavar="A,B", help="Leave these out."
    ),
    click.option(
        "--categorical",
        multiple=True,
        callback=commas,
        metavar="A,B",
        help="Take these as categories, even if they are numbers.",
    ),
    click.option("--task", type=click.Choice(get_args(Task)), help="Default: by the target."),
    click.option("--scale/--no-scale", default=None, help="Default: tables only."),
)


def _usable(_: click.Context, __: click.Parameter, device: str | None) -> str | None:
    if device == "cuda":  # refused now, and not after the data is read
        from margrave.runtime.device import cuda

        cuda()
    return device


device_option = click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), callback=_usable, help="Default: cpu."
)
jobs_option = click.option(
    "-j", "--jobs", "n_jobs", type=int, metavar="N", help="Threads. Default: every core."
)
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show only warnings and errors.")
