"""LIBSVM's text format for data: a label, then `index:value` pairs, on each line."""

import io
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from scipy import sparse

from margrave.io import libsvm_scan
from margrave.io.files import StrPath, opened, replaced
from margrave.io.libsvm_scan import MOST_INDEX

_CHUNK_CHARACTERS = 1 << 23
_ENTRIES_PER_WRITE = 1 << 18
_FAULTS = {
    libsvm_scan.BAD_NUMBER: "expected a number, but found {!r}",
    libsvm_scan.BAD_PAIR: "expected index:value, but found {!r}",
    libsvm_scan.HUGE_INDEX: f"the index of {{!r}} is past the limit, {MOST_INDEX:,}",
    libsvm_scan.UNORDERED: "indices must ascend, but {!r} repeats or goes back",
}


class Lines(NamedTuple):
    """Lines as they stand in a file: column `i` of `X` holds index `i`."""

    plain: np.ndarray  # a row for each line: its label, or a support vector's coefficients
    X: sparse.csr_array
    numbers: np.ndarray  # of the lines in the file

    @property
    def y(self) -> np.ndarray:
        return self.plain[:, 0]

    @property
    def first_index(self) -> int:
        """LIBSVM counts from 1, but scikit-learn writes files that count from 0."""
        return 0 if (self.X.indices == 0).any() else 1

    def columns_from(self, first_index: int) -> sparse.csr_array:
        """The rows, with `first_index` as column 0."""
        if first_index > self.first_index:
            row = np.searchsorted(self.X.indptr, self.X.indices.argmin(), "right") - 1
            raise ValueError(f"line {self.numbers[row]} has index 0, but the indices start at 1")
        parts = self.X.data, self.X.indices - first_index, self.X.indptr
        return sparse.csr_array(parts, (len(self.plain), max(1, self.X.shape[1] - first_index)))

    def serial_numbers(self, most: int) -> np.ndarray:
        """For a precomputed kernel, index 0 holds each row's number in the training set."""
        serials = self.X[:, :1].toarray().ravel()
        if (wrong := (serials < 1) | (serials > most) | (serials % 1 != 0)).any():
            raise ValueError(
                f"line {self.numbers[wrong][0]}: with a precomputed kernel, a row starts with "
                f"0:serial_number, from 1 to {most:,}"
            )
        return serials.astype(int)


def read_libsvm(
    path: StrPath, *, n_features: int | None = None, first_index: int | None = None
) -> tuple[sparse.csr_array, np.ndarray]:
    """Read LIBSVM text, plain or compressed.

    Parameters
    ----------
    path : str or path-like
        The file, or "-" for standard input.
    n_features : int, optional
        The number of columns, for a test file that may lack the last ones.
    first_index : {0, 1}, optional
        The index of the first column. By default it is 1, unless the file holds a 0.

    Returns
    -------
    X : scipy.sparse.csr_array of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    """
    lines = read_file(path)
    X = lines.columns_from(lines.first_index if first_index is None else first_index)
    if n_features is not None:
        if n_features < X.shape[1]:
            raise ValueError(f"{path} has {X.shape[1]} columns, but n_features={n_features}")
        X.resize(X.shape[0], n_features)
    return X, lines.y


def write_libsvm(X: Any, y: Any, path: StrPath) -> None:
    """Write LIBSVM text with indices from 1. Every number reads back exactly.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
        Numeric labels or targets.
    path : str or path-like
    """
    with replaced(path) as file:
        write_lines(file, np.asarray(y, float).reshape(-1, 1), X)


def as_text(stream: IO[bytes]) -> IO[str]:
    """A stray byte is replaced, to be reported with its line."""
    return io.TextIOWrapper(stream, "utf-8-sig", "replace")


def read_file(path: StrPath) -> Lines:
    with opened(path) as stream:
        return read_lines(as_text(stream))


def read_lines(text: IO[str], n_plain: int = 1, first_line: int = 1) -> Lines:
    """All the remaining lines."""
    chunks = list(stream_lines(text, n_plain, first_line))
    if len(chunks) == 1:
        return chunks[0]
    plain, blocks, numbers = zip(*chunks, strict=True)
    width = max(block.shape[1] for block in blocks)
    for block in blocks:
        block.resize(block.shape[0], width)
    return Lines(np.concatenate(plain), sparse.vstack(blocks, "csr"), np.concatenate(numbers))


def stream_lines(text: IO[str], n_plain: int = 1, first_line: int = 1) -> Iterator[Lines]:
    """The remaining lines, a few megabytes at a time. Empty lines and comments are skipped."""
    empty = True
    while chunk := text.read(_CHUNK_CHARACTERS) + text.readline():
        lines = _parse(chunk.encode() + b"\n", n_plain, text.name, first_line)
        first_line += chunk.count("\n")
        if len(lines.plain):
            empty = False
            yield lines
    if empty:
        raise ValueError(f"{text.name} has no rows")


def write_lines(file: IO[bytes], plain: np.ndarray, X: Any, first_index: int = 1) -> None:
    """Write each row of `plain`, followed by the non-zero entries of that row of `X`."""
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    if X.shape[0] != len(plain):
        raise ValueError(f"there are {X.shape[0]} rows but {len(plain)} labels")
    if not (np.isfinite(X.data).all() and np.isfinite(plain).all()):
        raise ValueError("LIBSVM text cannot hold NaN or infinity")
    step = max(1, _ENTRIES_PER_WRITE * len(plain) // max(1, X.nnz + plain.size))
    for start in range(0, len(plain), step):
        rows = slice(start, start + step)
        text = formatted(plain[rows], X[rows], first_index, "%r", "%r")
        file.write(text.replace(".0 ", " ").replace(" \n", "\n").encode())


def formatted(
    plain: np.ndarray, X: sparse.csr_array, first_index: int, plain_form: str, value_form: str
) -> str:
    """The lines, with a space after every word as LIBSVM's tools leave it."""
    pairs = np.empty((X.nnz, 2), object)
    pairs[:, 0] = _spelt(X.indices + first_index, "%d:")
    pairs[:, 1] = _spelt(X.data, value_form + " ")
    words, ends = pairs.ravel().tolist(), (2 * X.indptr.astype(np.int64)).tolist()
    heads = _spelt(plain.ravel(), plain_form + " ").reshape(plain.shape).tolist()
    lines = zip(heads, ends, ends[1:], strict=False)
    return "".join("".join(head + words[start:end]) + "\n" for head, start, end in lines)


def _spelt(numbers: np.ndarray, form: str) -> np.ndarray:
    """Formatting is the slow part of writing, so it is done once for each distinct number."""
    distinct, positions = np.unique(numbers, return_inverse=True)
    return np.array([form % number for number in distinct.tolist()], object)[positions]


def _parse(text: bytes, n_plain: int, name: str, first_line: int) -> Lines:
    most_numbers = len(text) // 2 + 1  # pages that stay untouched cost nothing
    indices, values = np.empty(most_numbers, np.int32), np.empty(most_numbers)
    ends, deferred = np.empty(text.count(b"\n"), np.int32), np.empty(len(text), np.uint8)
    fault, at, n_deferred = libsvm_scan.scan(
        np.frombuffer(text, np.uint8), n_plain, indices, values, ends, deferred
    )
    if fault:
        word = re.split(rb"[ \t\n]", text[at : at + 40])[0].decode(errors="replace")
        line = first_line + text.count(b"\n", 0, at)
        raise ValueError(f"{name}, line {line}: {_FAULTS[fault].format(word)}")
    indices, values = indices[: ends[-1]], values[: ends[-1]]
    if n_deferred:
        values[np.isnan(values)] = list(map(float, deferred[:n_deferred].tobytes().split()))
        if np.isinf(values).any():
            line = first_line + int(np.searchsorted(ends, np.isinf(values).argmax(), "right"))
            raise ValueError(f"{name}, line {line}: a number is too large for float64")
    filled = np.flatnonzero(np.diff(ends, prepend=0))
    paired = indices != libsvm_scan.PLAIN
    indptr = np.r_[0, ends[filled]] - n_plain * np.arange(len(filled) + 1)
    shape = len(filled), int(indices.max(initial=0)) + 1
    X = sparse.csr_array((values[paired], indices[paired], indptr.astype(np.int32)), shape)
    return Lines(values[~paired].reshape(-1, n_plain), X, first_line + filled)
