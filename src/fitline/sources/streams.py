"""Inputs that come piece by piece: iterables of tables, and polars lazy frames."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import chain
from typing import Any, Self

from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.sources.agreement import Agreement, sampled_cells, settled_style
from fitline.sources.chunk import Chunk
from fitline.sources.data import PREVIEW_ROWS, Data, Frame, is_table
from fitline.sources.text import TextReader
from fitline.tables.cells.style import Style
from fitline.tables.forks import check_polars_runs
from fitline.tables.names import find_name
from fitline.tables.options import ReadOptions

LAZY_ROWS = 100_000


class Stream(Data):
    """Pieces that are all read in one style."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.given: dict[str, Style] = {}  # by a model, or by a look at all the pieces
        self.found: dict[str, Style] = {}  # those, and what the pieces read so far have settled

    @property
    def styles(self) -> Mapping[str, Style]:
        return self.found

    def styled(self, styles: Mapping[str, Style]) -> Self:
        other = copy(self)
        other.given, other.found = dict(styles), dict(styles)
        return other

    def read(
        self, names: Sequence[str], text: Collection[str], head: int | None
    ) -> Iterator[Chunk]:
        agreement = Agreement({*text, *self.given})
        self.found.update(self.given)
        yield from self._chunks(names, text, head, agreement)
        agreement.close()

    def _chunks(
        self, names: Sequence[str], text: Collection[str], head: int | None, agreement: Agreement
    ) -> Iterator[Chunk]:
        """Each chunk is shown to `agreement` before it is given."""
        raise NotImplementedError

    def reconsider(self, error: FitlineError, head: int | None) -> bool:
        name = self._column_in(error)
        if self.once or name is None or name in self.given:
            return False
        cells = (sampled_cells(chunk[name]) for chunk in self._as_written(name, head))
        self.given[name] = settled_style(name, cells, self.options)
        self.found = dict(self.given)
        return True

    def _as_written(self, name: str, head: int | None) -> Iterator[Chunk]:
        return self.styled({}).read([name], [name], head)

    def _column_in(self, error: FitlineError) -> str | None:
        """The column that an error is about, if it is about one's cells."""
        about = error.message.values.get("what", error.message)
        name = about.values.get("column") if isinstance(about, Message) else None
        return find_name(name, self.names) if isinstance(name, str) else None


class Pieces(Stream):
    """An iterable of tables. An iterator can be read only once."""

    reader: TextReader | None = None  # of the latest pass
    has_schema = False  # whether all the pieces have the same types

    def __init__(self, tables: Iterable[Any], options: ReadOptions) -> None:
        super().__init__(options)
        rest = iter(tables)
        first = next(rest, None)
        if first is None:
            raise FitlineError("data.no_rows")
        self.first = self._frame(first, 0)
        self.names = self.first.names
        self.once = rest is tables or hasattr(tables, "read_next_batch")
        self.tables = chain([first], rest) if self.once else tables

    def _chunks(
        self, names: Sequence[str], text: Collection[str], head: int | None, agreement: Agreement
    ) -> Iterator[Chunk]:
        start, reader = 0, TextReader(self.options, self.found, not self.has_schema)
        self.reader, self.found = reader, reader.styles
        for table in self._tables(names):
            frame = self._frame(table, start)
            if not frame.size:
                continue
            for name in names:
                if name not in frame.keys:
                    raise FitlineError("data.piece_lacks_column", name=name, row=start)
            frame.reader = reader
            [chunk] = frame.read(names, text, head and head - start)
            agreement.add(chunk, self.found)
            yield chunk
            start += frame.size
            if head and start >= head:
                break

    def preview(self, names: Sequence[str], head: int | None) -> Chunk | None:
        return self.first.preview(names, head)

    def notes(self) -> list[Message]:
        return [] if self.reader is None else self.reader.notes()

    def _tables(self, names: Sequence[str]) -> Iterable[Any]:
        return self.tables

    def _frame(self, table: Any, start: int) -> Frame:
        if not is_table(table):
            raise FitlineError("data.not_a_table", name="data", kind=type(table).__name__)
        return Frame(table, self.options, start)


class Lazy(Pieces):
    """A polars lazy frame. Only the columns used are computed."""

    has_schema = True

    def __init__(self, query: Any, options: ReadOptions) -> None:
        Stream.__init__(self, options)
        check_polars_runs()
        self.query = query
        with _query_errors():
            self.names = tuple(query.collect_schema().names())

    def preview(self, names: Sequence[str], head: int | None) -> Chunk | None:
        with _query_errors():
            top = self.query.head(PREVIEW_ROWS).collect()
        return Frame(top, self.options).preview(names, head)

    def _tables(self, names: Sequence[str]) -> Iterable[Any]:
        import polars as pl

        with _query_errors():
            yield from self.query.select(pl.selectors.by_name(names)).collect_batches(
                chunk_size=LAZY_ROWS
            )


@contextmanager
def _query_errors() -> Iterator[None]:
    import polars as pl

    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise FitlineError("data.query_failed", reason=str(error).partition("\n")[0]) from error
