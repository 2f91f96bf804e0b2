"""Holding the chunks of an input that can be read only once, while a fit passes over them."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO

import numpy as np

from fitline.errors import FitlineError
from fitline.sources.chunk import Chunk, Column


def bytes_of(chunk: Chunk) -> int:
    return 8 * chunk.size * (len(chunk.columns) + (chunk.rows is not None))


class Spool:
    """The first `room` bytes stay in memory. The rest go to a file that has no name, which the
    system removes however the process ends."""

    def __init__(self, chunks: Iterable[Chunk], room: int) -> None:
        self.chunks: list[tuple[Chunk, int | None]] = []
        self.file: IO[bytes] | None = None
        for chunk in chunks:
            room -= bytes_of(chunk)
            try:
                self.chunks.append((chunk, None) if room >= 0 else self._spill(chunk))
            except OSError as error:
                with suppress(OSError):
                    self.close()
                raise FitlineError(
                    "reading.cannot_spool", reason=error.strerror or str(error)
                ) from error

    def __iter__(self) -> Iterator[Chunk]:
        for chunk, offset in self.chunks:
            if offset is None or self.file is None:
                yield chunk
                continue
            self.file.seek(offset)
            columns = {k: _holding(c, np.load(self.file)) for k, c in chunk.columns.items()}
            yield replace(chunk, columns=columns)

    def close(self) -> None:
        self.chunks = []
        if self.file is not None:
            self.file.close()

    def _spill(self, chunk: Chunk) -> tuple[Chunk, int]:
        self.file = self.file or tempfile.TemporaryFile()  # noqa: SIM115
        offset = self.file.tell()
        for column in chunk.columns.values():
            np.save(self.file, column[0] if isinstance(column, tuple) else column)
        self.file.flush()
        shells = {name: _holding(column, None) for name, column in chunk.columns.items()}
        return replace(chunk, columns=shells), offset


def _holding(column: Column, values: object) -> Column:
    return type(column)(values, *column[1:]) if isinstance(column, tuple) else values  # type: ignore[arg-type]
