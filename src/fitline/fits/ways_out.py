"""What every result can be turned into. `show` is imported late, so fitting never loads it."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fitline.fits.options import checked_language
from fitline.messages import speaking

if TYPE_CHECKING:
    from fitline.show.document import Document


class Text(str):
    """A string that a prompt or a notebook shows as it is, without quotes and escapes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


class Shown:
    """A result that lays itself out as a document, which text and HTML then render alike."""

    @property
    def lang(self) -> str | None:
        """The language that the result was asked for in."""
        return None

    def document(self) -> "Document":
        """The summary's content, in the language being spoken."""
        raise NotImplementedError

    def summary(self, lang: str | None = None) -> str:
        """The summary as text, 80 columns wide."""
        from fitline.show.text import render

        with speaking(checked_language(lang) or self.lang):
            return Text(render(self.document()))

    def __str__(self) -> str:
        # A console in GBK or cp1252 cannot print every column name; spell out what it lacks.
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return self.summary().encode(encoding, "backslashreplace").decode(encoding)

    def __repr__(self) -> str:
        return str(self)


class Result(Shown):
    """A fit, or several."""

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that were read, which must not be written over."""
        return ()

    def to_dict(self) -> dict[str, Any]:
        """The members as strict JSON values, with None for what is undefined."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `fitline.load` opens. It holds no rows."""
        from fitline.fits.model_file import save

        save(self, path)
