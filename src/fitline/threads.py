"""Running pieces of one job on all cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock, local
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_inside = local()


def thread_count() -> int:
    """The cores this process may use, capped by OMP_NUM_THREADS as Dask and joblib workers set."""
    if getattr(_inside, "busy", False):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(limit) if limit.isdecimal() else cores or 1))


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item, in order of the items. Work that calls BLAS belongs in `serial_blas`."""
    if len(items) < 2 or thread_count() == 1:
        return [work(item) for item in items]
    return list(_pool(os.getpid(), thread_count()).map(work, items))


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, "fitline", lambda: setattr(_inside, "busy", True))


class _BlasLimit:
    """BLAS's thread count is global, so overlapping callers share one limit."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.users = 0
        self.limiter: Any = None


_blas = _BlasLimit()


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread, so that its threads do not fight ours."""
    with _blas.lock:
        if _blas.users == 0:
            _blas.limiter = _controller().limit(limits=1)
        _blas.users += 1
    try:
        yield
    finally:
        with _blas.lock:
            _blas.users -= 1
            if _blas.users == 0:
                _blas.limiter.restore_original_limits()
