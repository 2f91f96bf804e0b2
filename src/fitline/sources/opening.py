"""Recognising what the user passed as data."""

import glob
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.sources.chunk import Column
from fitline.sources.columns import is_device_array, is_from
from fitline.sources.data import Data, Frame, in_memory, is_table
from fitline.sources.source import Source
from fitline.sources.streams import Files, Lazy, Pieces
from fitline.tables.options import ReadOptions


def open_data(value: Any, options: ReadOptions, wanted: Sequence[str] = ()) -> Data:
    """`wanted` lists the names that the formula mentions, which help to find the right sheet."""
    if type(value) is np.ndarray or is_table(value):
        return in_memory(value, options, "X")
    if isinstance(value, str | os.PathLike):
        return Files(expand(value), options, wanted)
    if is_from(value, "polars", "LazyFrame"):
        return Lazy(value, options)
    if hasattr(value, "__dask_graph__"):
        from fitline.sources.dask import Distributed

        return Distributed(value, options)
    if isinstance(value, list | tuple) and value:
        return _open_list(value, options, wanted)
    if hasattr(value, "__array__") or is_device_array(value) or hasattr(value, "toarray"):
        return in_memory(value, options, "X")
    if isinstance(value, Iterable) and not isinstance(value, range | bytes):
        return Pieces(value, options)
    return in_memory(value, options, "X")


def open_source(
    data: Data,
    names: Sequence[str],
    text: Collection[str],
    head: int | None,
    beside: Mapping[str, Column],
) -> Source:
    if not data.remote:
        return Source(data, names, text, head, beside)
    from fitline.sources.dask import ClusterSource

    return ClusterSource(data, names, text, head, beside)


def expand(pattern: str | os.PathLike[str]) -> list[str]:
    """The files that a path or glob names. A file whose own name has brackets is not a glob."""
    path = os.path.expanduser(pattern)
    if path == "-" or os.path.exists(path) or not any(mark in path for mark in "*?["):
        return [path]
    found = sorted(filter(os.path.isfile, glob.glob(path, recursive=True)))
    if not found:
        raise FitlineError("data.no_match", path=path)
    return found


def _open_list(items: Sequence[Any], options: ReadOptions, wanted: Sequence[str]) -> Data:
    first = items[0]
    if isinstance(first, Path) or (isinstance(first, str) and wanted and os.path.isfile(first)):
        return Files([path for item in items for path in expand(item)], options, wanted)
    if isinstance(first, Mapping) and all(np.ndim(cell) == 0 for cell in first.values()):
        keys = {key: None for record in items for key in record}
        return Frame({key: [record.get(key) for record in items] for key in keys}, options)
    return Pieces(items, options) if is_table(first) else in_memory(items, options, "X")
