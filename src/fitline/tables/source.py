"""The bytes of a file, a compressed file or a pipe, readable as often as needed."""

import importlib
import io
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from threading import Lock
from typing import IO, Any

from fitline.errors import FitlineError
from fitline.messages import Message

_PACKERS = {b"\x1f\x8b": "gzip", b"BZh91AY&SY": "bz2", b"\xfd7zXZ\0": "lzma"}


class Source:
    """A path, or "-" for standard input."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        given = os.fspath(path)
        self.name: str | Message = Message("tables.standard_input") if given == "-" else given
        self.path: Path | None = None
        self._spool: IO[bytes] | None = None
        self._lock = Lock()
        with self.explained():
            if given == "-":
                self._keep(sys.stdin.buffer)
            elif (found := Path(os.path.expanduser(given))).is_file():
                self.path = found.absolute()
            elif found.is_dir():
                raise FitlineError("tables.is_folder", path=self.name)
            else:
                with found.open("rb") as pipe:
                    self._keep(pipe)
            with self.open() as stream:
                self.start = stream.read(512)
                self.size = stream.seek(0, os.SEEK_END)
        if not self.size:
            raise FitlineError("tables.empty", path=self.name)
        self.packer = next((_PACKERS[key] for key in _PACKERS if self.start.startswith(key)), None)

    def open(self) -> IO[bytes]:
        """The bytes as stored, with a position of their own."""
        if self._spool is not None:
            return io.BufferedReader(_View(self._spool, self._lock))
        assert self.path is not None
        return self.path.open("rb")

    def unpacked(self, stream: IO[bytes]) -> IO[bytes]:
        return importlib.import_module(self.packer).open(stream) if self.packer else stream

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure to read into an error that names the file."""
        try:
            yield
        except FileNotFoundError as error:
            raise FitlineError("tables.no_file", path=self.name) from error
        except FitlineError:
            raise
        except (OSError, EOFError, ValueError, zlib.error, LZMAError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            raise FitlineError("tables.unreadable", path=self.name, reason=reason) from error

    def _keep(self, pipe: IO[bytes]) -> None:
        # The file has no name, so nothing is left behind however the process ends.
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        shutil.copyfileobj(pipe, self._spool)


class _View(io.RawIOBase):
    """One reader's position in a file that several readers share."""

    def __init__(self, shared: IO[bytes], lock: Lock) -> None:
        self.shared, self.lock, self.position = shared, lock, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self.lock:
            self.shared.seek(self.position)
            self.position = self.shared.seek(offset, whence)
        return self.position

    def readinto(self, buffer: Any) -> int:
        with self.lock:
            self.shared.seek(self.position)
            data = self.shared.read(len(buffer))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)
