"""A text file as pieces of UTF-8 that end where a line ends."""

import codecs
import re
from collections.abc import Generator
from itertools import islice
from typing import IO

from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.source import ByteSource

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp950", "cp1252"]
LONGEST_LINE = 64 << 20
_LONE_RETURN = re.compile(rb"\r(?!\n|\Z)")
_BETWEEN_WORDS = re.compile(rb"[\t -/;]")  # none of these is part of a GB18030 or Big5 character
# "°C" and "µg" are also rare Big5 characters. Two common words tip such ties to Windows-1252.
_WESTERN = b"de la "


class Text:
    """Decodes as it reads, so a large or compressed file is never copied."""

    def __init__(self, source: ByteSource, encoding: str | None) -> None:
        self.source = source
        # Plain ASCII fits every encoding, so the choice waits for the first other byte.
        self.encoding = encoding

    def pieces(self, size: int) -> Generator[tuple[bytes, float]]:
        """About `size` bytes at a time, each with the share of the file read so far."""
        with self.source.explained(), self.source.open() as stored:
            stream = self.source.unpacked(stored)
            decoder: codecs.IncrementalDecoder | None = None
            rest, is_first = b"", True
            while data := stream.read(self._reach(stream, size)):
                if self.encoding is None and not data.isascii():
                    self.encoding = detect_encoding(data, self.source.name)
                if self.encoding and codecs.lookup(self.encoding).name not in ENCODINGS[:2]:
                    # A bad byte is reported only if it lands in a column that is used.
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)("replace")
                    data = decoder.decode(data).encode(errors="replace")
                data = rest + (data.removeprefix(codecs.BOM_UTF8) if is_first else data)
                if _LONE_RETURN.search(data, 0, data.find(b"\n", 1 << 14) + 1 or len(data)):
                    data = _LONE_RETURN.sub(b"\n", data)
                end = data.rfind(b"\n") + 1
                rest, is_first = data[end:], False
                if len(rest) > LONGEST_LINE:
                    raise FitlineError("tables.not_a_table", path=self.source.name)
                if end:
                    yield data[:end], stored.tell() / self.source.size
            if rest := rest + (decoder.decode(b"", True).encode() if decoder else b""):
                yield rest + b"\n", 1.0

    def _reach(self, stream: IO[bytes], size: int) -> int:
        """`size`, stretched to the end of a line: cutting the piece there later would copy it."""
        if self.source.is_packed:
            return size
        start = stream.tell()
        stream.seek(start + size)
        size += len(stream.readline(size))
        stream.seek(start)
        return size


def detect_encoding(data: bytes, name: str | Message) -> str:
    import chardet

    encoding = chardet.detect(
        _sample(data), prefer_superset=True, compat_names=False, include_encodings=ENCODINGS
    )["encoding"]
    if encoding is None:
        raise FitlineError("formats.unknown", path=name)
    return encoding


def _sample(data: bytes) -> bytes:
    """What the detector is shown. It was made for prose, and a table is not."""
    if data.count(0, 0, 512) > 1:
        return data  # UTF-16 or no text at all, which cannot be cut into words
    # Rows of digits would drown a short header, and a label that repeats would outvote it.
    lines = islice((line for line in data.splitlines() if not line.isascii()), 200)
    words = dict.fromkeys(_BETWEEN_WORDS.split(b" ".join(lines)))
    sample = b" ".join(word for word in words if not word.isascii()) + b" "
    # One character that a database cut short would rule out UTF-8, so it is left out where whole
    # ones outnumber it. Chinese encodings spell U+0100 to U+07FF by chance, so those count less.
    whole = sample.decode(errors="ignore")
    cut = len(sample.decode(errors="replace")) - len(whole)
    if cut <= sum(0.25 if "\u0100" <= c < "\u0800" else 1 for c in whole if not c.isascii()):
        sample = whole.encode()
    return sample + _WESTERN
