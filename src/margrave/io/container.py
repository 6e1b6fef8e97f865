"""The bytes of a model file: a version, JSON, arrays and a checksum. See docs/model-format.md."""

import hashlib
import json
import math
import re
import struct
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

MAGIC = b"MARGRAVE"
FORMAT_VERSION = 1

_PREFIX = struct.Struct("<8sIQQ")  # magic, format version, bytes of JSON, bytes of arrays
_DIGEST_BYTES = hashlib.sha256().digest_size
_MOST_JSON_BYTES = 1 << 28
_MOST_EXTENT = 1 << 32
_PLAIN_DTYPE = re.compile(r"[<|]([biufSU][1-9]\d{0,5}|[mM]8\[\w+\])")


class ModelFileError(ValueError):
    """The file is not a model that this release can open."""


def write(file: IO[bytes], document: dict[str, Any], arrays: Sequence[np.ndarray]) -> None:
    """Write the document, which refers to the arrays by their positions."""
    arrays = [np.asarray(each, each.dtype.newbyteorder("<"), order="C") for each in arrays]
    for array in arrays:
        if not _PLAIN_DTYPE.fullmatch(array.dtype.str):
            raise TypeError(f"a model file cannot hold an array of {array.dtype}")
    layout = [{"dtype": array.dtype.str, "shape": array.shape} for array in arrays]
    text = json.dumps({**document, "arrays": layout}, allow_nan=False).encode()
    if len(text) > _MOST_JSON_BYTES:
        raise ValueError(f"the model holds {len(text):,} bytes of text, too many for a model file")
    prefix = _PREFIX.pack(MAGIC, FORMAT_VERSION, len(text), sum(each.nbytes for each in arrays))
    digest = hashlib.sha256()
    parts: list[Any] = [prefix, text, *(array.reshape(-1).view(np.uint8) for array in arrays)]
    for part in parts:
        digest.update(part)
        file.write(part)
    file.write(digest.digest())


def read(content: bytes) -> tuple[int, dict[str, Any], list[np.ndarray]]:
    """The format version, the document and its arrays, which never outgrow the file itself."""
    if len(content) < _PREFIX.size:
        raise ModelFileError("it is cut short")
    _, version, json_bytes, array_bytes = _PREFIX.unpack_from(content)
    body = memoryview(content)[:-_DIGEST_BYTES]
    intact = hashlib.sha256(body).digest() == content[-_DIGEST_BYTES:]
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"it has format version {version}, newer than the {FORMAT_VERSION} that this release "
            f"reads: upgrade margrave{'' if intact else ' (or the file is damaged)'}"
        )
    size = _PREFIX.size + json_bytes + array_bytes + _DIGEST_BYTES
    if size != len(content):
        raise ModelFileError(
            f"it is damaged or cut short: its size is {len(content):,} bytes, not {size:,}"
        )
    if not intact:
        raise ModelFileError("it is damaged or was altered: its checksum does not match")
    if json_bytes > _MOST_JSON_BYTES:
        raise ModelFileError(f"its JSON has an absurd size, {json_bytes:,} bytes")
    start = _PREFIX.size + json_bytes
    document = json.loads(content[_PREFIX.size : start])
    return version, document, _arrays(document.pop("arrays"), body[start:])


def check_shape(shape: Sequence[Any]) -> None:
    """An empty or sparse array can claim any shape at no cost in bytes."""
    if not all(type(extent) is int and 0 <= extent <= _MOST_EXTENT for extent in shape):
        raise ModelFileError(f"an array has the absurd size {shape}")


def _arrays(layout: list[dict[str, Any]], data: memoryview) -> list[np.ndarray]:
    arrays = []
    for entry in layout:
        if not _PLAIN_DTYPE.fullmatch(entry["dtype"]):
            raise ModelFileError(f"an array has the unknown type {entry['dtype']!r}")
        dtype, shape = np.dtype(entry["dtype"]), entry["shape"]
        check_shape(shape)
        size = math.prod(shape) * dtype.itemsize
        if size > len(data):
            raise ModelFileError(f"an array has the absurd size {shape}, more than the file holds")
        arrays.append(np.frombuffer(data[:size], dtype).reshape(shape).copy())
        data = data[size:]
    return arrays
