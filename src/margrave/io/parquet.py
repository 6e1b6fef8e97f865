"""Parquet files as one table, of which any piece or column can be read alone."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from margrave.io.formats import is_parquet
from margrave.io.words import listed

_PIECE_CELLS = 2**23
_LEAST_BATCH = 2**16  # rows


class ParquetFiles:
    """A file, or those in a folder in the order of their names. `key=value` folders are columns."""

    def __init__(self, name: str) -> None:
        from pyarrow import dataset  # which is slow to import

        self.name, root = name, Path(name).absolute()
        found = _visible_files(root) if root.is_dir() else [root]
        paths = [path for path in found if path.suffix == ".parquet" or is_parquet(path)]
        if not paths:
            raise ValueError(f"{name} is a folder with no Parquet files")
        others = sorted(path.name for path in set(found) - set(paths))
        self.notes = [f"left out, as they are not Parquet: {listed(others)}"] if others else []
        with readable(name):
            hive = (
                {"partitioning": "hive", "partition_base_dir": str(root)} if root.is_dir() else {}
            )
            whole = dataset.dataset(list(map(str, paths)), format="parquet", **hive)
            files = list(whole.get_fragments())
            schemas = [file.physical_schema for file in files]
            self._schema = pa.unify_schemas([whole.schema, *schemas], promote_options="permissive")
            self.columns = data_columns(self._schema)
            self.pieces = [piece for file in files for piece in _cut(file, len(self.columns))]
        self.sizes = [sum(group.num_rows for group in piece.row_groups) for piece in self.pieces]
        for path, schema in zip(paths, schemas, strict=True):
            if odd := set(data_columns(schema)) ^ set(data_columns(schemas[0])):
                raise ValueError(
                    f"{paths[0].relative_to(root)} and {path.relative_to(root)} in {name} have "
                    f"different columns: only one has {listed(sorted(odd))}"
                )

    def read(self, piece: int, columns: list[str] | None = None) -> pa.Table:
        return self.reader(piece, columns)()

    def reader(self, piece: int, columns: list[str] | None = None) -> Callable[[], pa.Table]:
        """A function that reads the piece, and is small enough to send."""
        return partial(_read, self.pieces[piece], self._schema, columns or self.columns)

    def batches(self) -> Iterator[pa.Table]:
        """All rows. Small files are joined, as a few rows may leave a spelling in doubt."""
        for run in _runs(self.sizes, _LEAST_BATCH):
            yield pa.concat_tables(map(self.read, run))

    def holds_numbers(self, position: int) -> bool:
        kind = self._schema.field(self.columns[position]).type
        return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def data_columns(schema: pa.Schema) -> list[str]:
    """Without the index that pandas or Dask stores beside them."""
    return [name for name in schema.names if not name.startswith(("__index_", "__null_dask_index"))]


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise ValueError(f"{name} cannot be read as Parquet: {error}") from None


def _read(piece: Any, schema: pa.Schema, columns: list[str]) -> pa.Table:
    with readable(piece.path):
        return piece.to_table(schema, columns, use_threads=False)


def _visible_files(folder: Path) -> list[Path]:
    """With part.2 before part.10. By custom, a name that starts with _ or . is not data."""

    def order(path: Path) -> list[Any]:
        return [int(run) if n % 2 else run for n, run in enumerate(re.split(r"(\d+)", str(path)))]

    files = (path for path in folder.rglob("*") if not path.is_dir())
    shown = (f for f in files if not any(part[0] in "._" for part in f.relative_to(folder).parts))
    return sorted(shown, key=order)


def _cut(file: Any, width: int) -> Iterator[Any]:
    """Runs of the file's row groups, of a size that suits a task."""
    sizes = [group.num_rows * width for group in file.row_groups]
    return (file.subset(row_group_ids=run) for run in _runs(sizes, _PIECE_CELLS))


def _runs(sizes: list[int], total: int) -> Iterator[list[int]]:
    """The places of consecutive sizes that add up to about that total."""
    starts = (np.cumsum(sizes) - sizes) // total
    return (list(run) for _, run in itertools.groupby(range(len(sizes)), starts.__getitem__))
