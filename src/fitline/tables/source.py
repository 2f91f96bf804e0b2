"""The bytes of a file, a compressed file or a pipe, readable as often as needed."""

import importlib
import io
import os
import re
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from lzma import LZMAError
from pathlib import Path
from threading import Lock
from typing import IO, Any

from fitline.errors import FitlineError
from fitline.messages import Message

START = 512  # bytes that tell a format
# Past 100 MB, a copy may be this many times the file. Real tables pack to a 5th to a 100th.
MOST_SWELLING = 200
FREE_MEGABYTES = 100
_PACKERS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY&SY": "bz2", rb"\xfd7zXZ\0": "lzma"}
_PIECE = 1 << 20


class ByteSource:
    """A path, or "-" for standard input."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        given = os.fspath(path)
        self.name: str | Message = Message("tables.standard_input") if given == "-" else given
        self.path: Path | None = None
        self.notes: list[Message] = []
        self._spool: _Spool | None = None
        with self.explained():
            if given == "-":
                if not hasattr(sys.stdin, "buffer"):
                    raise FitlineError("formats.input_closed")
                self._keep(sys.stdin.buffer)
            elif (found := Path(os.path.expanduser(given))).is_file():
                self.path = found.absolute()
            elif found.is_dir():
                raise FitlineError("tables.is_folder", path=self.name)
            else:
                with found.open("rb") as pipe:
                    self._keep(pipe)
        self._look()
        self._most_megabytes = max(FREE_MEGABYTES, MOST_SWELLING * self.size // 10**6)

    @property
    def is_packed(self) -> bool:
        return bool(self._packer or self._member)

    def open(self) -> IO[bytes]:
        """The bytes as stored, with a position of their own."""
        if self._spool is not None:
            return io.BufferedReader(_View(self._spool))
        assert self.path is not None
        return self.path.open("rb")

    def unpacked(self, stream: IO[bytes]) -> IO[bytes]:
        if self._member:
            return zipfile.ZipFile(stream).open(self._member)
        return importlib.import_module(self._packer).open(stream) if self._packer else stream

    def member(self, entry: zipfile.ZipInfo) -> "ByteSource":
        """One file of this zip archive."""
        other = copy(self)
        other.name = Message("formats.member", member=entry.filename, path=self.name)
        other.notes = [*self.notes, Message("formats.read_member", member=entry.filename)]
        other._look(entry)
        other._check_swelling(entry.file_size)
        return other

    def extracted(self) -> "ByteSource":
        """The unpacked bytes in a temporary file, for formats that are not read from end to end."""
        other = copy(self)
        other.path = None
        with self.explained(), self.open() as stream:
            other._keep(self.unpacked(stream), is_limited=True)
        other._look()
        return other

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure to read into an error that names the file."""
        try:
            yield
        except FileNotFoundError as error:
            raise FitlineError("tables.no_file", path=self.name) from error
        except FitlineError:
            raise
        except (OSError, EOFError, ValueError, zlib.error, LZMAError, zipfile.BadZipFile) as error:
            reason = getattr(error, "strerror", None) or str(error)
            raise FitlineError("tables.unreadable", path=self.name, reason=reason) from error

    def _look(self, member: zipfile.ZipInfo | None = None) -> None:
        """Find the stored size, and the first bytes as they are once unpacked."""
        self._member = member
        with self.explained(), self.open() as stream:
            self._packer = None if member else packer_of(stream.read(START))
            self.size = stream.seek(0, os.SEEK_END)
            stream.seek(0)
            self.start = self.unpacked(stream).read(START)
        if not self.start:
            raise FitlineError("tables.empty", path=self.name)

    def _keep(self, pipe: IO[bytes], is_limited: bool = False) -> None:
        self._spool = _Spool()
        for piece in iter(partial(pipe.read, _PIECE), b""):
            if is_limited:
                self._check_swelling(self._spool.file.tell() + len(piece))
            self._spool.file.write(piece)
        self._spool.file.flush()

    def _check_swelling(self, size: int) -> None:
        if size > self._most_megabytes * 10**6:
            raise FitlineError("formats.swells", path=self.name, limit=self._most_megabytes)


def packer_of(start: bytes) -> str | None:
    """The module that unpacks a compressed file which starts so."""
    return next((name for mark, name in _PACKERS.items() if re.match(mark, start)), None)


class _Spool:
    """A temporary file. It has no name, so nothing is left behind however the process ends."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.lock = Lock()
        weakref.finalize(self, _discard, self.file)


def _discard(file: IO[bytes]) -> None:
    # Closing tries once more to write what a full disk refused.
    with suppress(OSError):
        file.close()


class _View(io.RawIOBase):
    """One reader's position in a file that several readers share."""

    def __init__(self, spool: _Spool) -> None:
        self.spool, self.position = spool, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self.spool.lock:
            self.spool.file.seek(self.position)
            self.position = self.spool.file.seek(offset, whence)
        return self.position

    def readinto(self, buffer: Any) -> int:
        with self.spool.lock:
            self.spool.file.seek(self.position)
            data = self.spool.file.read(len(buffer))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)
