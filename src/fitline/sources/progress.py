"""A progress bar for long passes: on a terminal or in a notebook, and never in a pipe."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from fitline.messages import say

Item = TypeVar("Item")

QUIET_SECONDS = 1.0


def with_progress(items: Iterator[Item], share: Callable[[], float | None]) -> Iterator[Item]:
    """`items`, with a bar at `share()` once they have taken a while."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    due = time.monotonic() + QUIET_SECONDS
    for item in items:
        yield item
        if watched and time.monotonic() > due:
            break
    else:
        return
    began, line = due - QUIET_SECONDS, ""
    try:
        for item in items:
            if time.monotonic() > due:
                due = time.monotonic() + 0.1
                line = _line(share(), time.monotonic() - began)
                print(f"\r{line}", end="", file=sys.stderr, flush=True)
            yield item
    finally:
        print("\r" + " " * (len(line) + 8) + "\r", end="", file=sys.stderr, flush=True)


def _line(share: float | None, seconds: float) -> str:
    if share is None:
        return say("data.reading", bar="", seconds=seconds)
    done = round(30 * min(share, 1.0))
    bar = f"[{'#' * done}{'.' * (30 - done)}] {min(share, 1.0):4.0%} "
    return say("data.reading", bar=bar, seconds=seconds)
