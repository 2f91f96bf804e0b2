"""polars waits for ever in a forked child if its threads had started in the parent."""

import os
import sys
from functools import cache
from threading import Thread

from fitline.errors import FitlineError

# The trial below takes about a millisecond where polars works.
PATIENCE_SECONDS = 3.0

_FIRST_PROCESS = os.getpid()


def check_polars_runs() -> None:
    """Raise, where reading would otherwise hang."""
    if os.getpid() != _FIRST_PROCESS and "polars" in sys.modules and not _runs(os.getpid()):
        raise FitlineError("reading.forked")


@cache
def _runs(process: int) -> bool:
    import polars as pl

    trial = Thread(target=lambda: pl.Series(["1"]).str.contains("1"), daemon=True)
    trial.start()
    trial.join(PATIENCE_SECONDS)
    return not trial.is_alive()
