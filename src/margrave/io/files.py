"""Opening files: decompression on the way in, and all or nothing on the way out."""

import io
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from xopen import xopen

StrPath = str | os.PathLike[str]

HEAD_BYTES = 1 << 20


class _Unpacked(io.RawIOBase):
    """Gives the many exceptions of the decompressors one type, and the file's name."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self.name = stream, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(len(buffer))
        except Exception as error:
            raise ValueError(f"{self.name} is damaged or cut short: {error}") from error
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def opened(path: StrPath) -> Iterator[io.BufferedReader]:
    """The file's bytes, decompressed. `-` is standard input, and `peek` shows `HEAD_BYTES`."""
    piped = path == "-"
    with (
        open(sys.stdin.fileno(), "rb", closefd=False) if piped else Path(path).open("rb") as file,
        # Given no name, xopen goes by the content.
        open(file.fileno(), "rb", closefd=False) as nameless,
        xopen(nameless, "rb", threads=0) as stream,
    ):
        name = "standard input" if piped else os.fspath(path)
        yield io.BufferedReader(_Unpacked(stream, name), HEAD_BYTES)


@contextmanager
def replaced(path: StrPath) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` when the block ends, and only if it ends well."""
    target = Path(path)
    if _is_stream(target):
        with target.open("ab") as stream:
            yield stream
        return
    check_writable(target)
    target = target.resolve()
    draft = target.with_name(f".margrave-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: StrPath) -> None:
    """Raise now what writing to `path` would raise after a long fit."""
    if _is_stream(Path(path)):
        return
    target = Path(path).resolve()
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise PermissionError(f"cannot write {path}: permission denied")


def _is_stream(path: Path) -> bool:
    """Pipes and devices, such as /dev/stdout, must be written to rather than replaced."""
    if path.parent in (Path("/dev"), Path("/dev/fd")):
        return path.exists()
    return path.exists() and not (path.is_file() or path.is_dir())
