"""Telling a data file's format from its first bytes, and reading NumPy's archives."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from margrave.io.container import MAGIC
from margrave.io.files import HEAD_BYTES, StrPath, opened
from margrave.io.options import Format

_PARQUET = b"PAR1"
_ARFF = re.compile(rb"^\W*@relation\s", re.IGNORECASE | re.MULTILINE)
_LIBSVM = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*[^\s,;|]*[ \t]+(?:qid|\d+):", re.MULTILINE)


class Stored(io.BufferedReader):
    """Stands for Parquet files that are read where they lie; if `spread`, by a cluster."""

    def __init__(self, path: StrPath, spread: bool) -> None:
        start = io.BytesIO(_PARQUET)
        start.name, self.spread = os.fspath(path), spread
        super().__init__(start)


def opened_data(path: StrPath, spread: bool = False) -> AbstractContextManager[io.BufferedReader]:
    """As `opened`, but it also takes a folder of Parquet files."""
    is_stored = path != "-" and (Path(path).is_dir() or (spread and is_parquet(Path(path))))
    return Stored(path, spread) if is_stored else opened(path)


def is_parquet(path: Path) -> bool:
    if not path.is_file():  # a look into a pipe would use up its first bytes
        return False
    with path.open("rb") as file:
        return file.read(len(_PARQUET)) == _PARQUET


def detect(stream: io.BufferedReader, expect_table: bool) -> Format:
    """The format, whatever the file's name. The stream stays at its start."""
    head = stream.peek(HEAD_BYTES)
    if not head.strip():
        raise ValueError(f"{stream.name} is empty: it has no rows")
    if head.startswith((MAGIC, b"svm_type ")):
        raise ValueError(f"{stream.name} is a model, where data was expected")
    if head.startswith(_PARQUET):
        return "parquet"
    if head.startswith(b"PK\x03\x04"):
        return "npz"
    if _ARFF.search(head):
        return "arff"
    # Times of day look like index:value, so a line of a table may pass for LIBSVM text.
    lines = head[:65536]
    if expect_table:
        return "libsvm" if _LIBSVM.match(lines) else "csv"
    return "libsvm" if _LIBSVM.search(lines) or not re.search(rb"[,;|\t]", lines) else "csv"


@contextmanager
def seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """A temporary copy, for the formats that keep their index at the end."""
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def read_npz(stream: IO[bytes]) -> dict[str, np.ndarray]:
    """The arrays `X` and, where present, `y` and `sample_weight`."""
    with seekable(stream) as file:
        try:
            archive = np.load(file, allow_pickle=False)
            arrays = {key: archive[key] for key in ("X", "y", "sample_weight") if key in archive}
        except Exception as error:  # zipfile, zlib and NumPy each have their own
            raise ValueError(f"{stream.name} cannot be read as NPZ: {error}") from error
    if "X" not in arrays:
        raise ValueError(
            f"{stream.name} is a zip archive with no array X. Save a spreadsheet as CSV, "
            "or arrays with numpy.savez(path, X=X, y=y)"
        )
    X = arrays["X"]
    if X.ndim != 2 or X.dtype.kind not in "biuf" or not X.size:
        raise ValueError(f"X in {stream.name} must be rows of numbers, not {X.dtype} {X.shape}")
    for key in arrays.keys() - {"X"}:
        if arrays[key].shape not in ((len(X),), (len(X), 1)):
            raise ValueError(f"{stream.name} has {len(X)} rows, but {key} is {arrays[key].shape}")
        arrays[key] = arrays[key].ravel()
    return arrays
