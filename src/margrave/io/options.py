"""What a user can say about a data file. Every default means: tell it from the file."""

from typing import Literal, NamedTuple

Format = Literal["libsvm", "npz", "csv", "parquet", "arff"]
Task = Literal["classify", "regress", "one-class"]


class Reading(NamedTuple):
    """How the file is written."""

    format: Format | None = None
    delimiter: str | None = None
    header: bool | None = None
    skip: int | None = None
    names: tuple[str, ...] = ()
    encoding: str = "utf-8-sig"
    decimal: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()


class Roles(NamedTuple):
    """What the columns mean. Each is given by name, or by position from 1."""

    target: str | None = None
    weight: str | None = None
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    task: Task | None = None
    scale: bool | None = None
