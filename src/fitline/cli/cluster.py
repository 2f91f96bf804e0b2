"""`--scheduler`: reading files on the workers of a Dask cluster."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fitline.errors import FitlineError

CONNECT_SECONDS = 10
_NOT_PARQUET = re.compile(r"(?i)(?:\.(?:[ct]sv|txt|gz|zip|xls.?|ods|dta|z?sav|sas7bdat|xpt)|-)$")


@contextmanager
def on_cluster(address: str, pattern: str) -> Iterator[Any]:
    """The Parquet files as a Dask frame, with the cluster as the current scheduler."""
    try:
        import dask.dataframe
        from distributed import Client
    except ImportError as error:
        raise FitlineError("cli.needs_dask") from error
    # Dask's own CSV reader guesses types and headers, so it would not give fitline's answer.
    if _NOT_PARQUET.search(pattern):
        raise FitlineError("cli.needs_parquet")
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise FitlineError("cli.no_scheduler", address=address, reason=str(error)) from error
    with client:
        try:
            frame = dask.dataframe.read_parquet(pattern)
            _ = frame.columns
        except (OSError, ValueError, IndexError) as error:
            raise FitlineError("model.unreadable", path=pattern, reason=str(error)[:200]) from error
        try:
            yield frame
        except (KeyError, OSError) as error:
            # A worker met a file that is unlike the first one, or cannot be read.
            raise FitlineError("model.unreadable", path=pattern, reason=str(error)[:200]) from error
