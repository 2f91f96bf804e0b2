"""Compiling with Numba, which is imported only here and only when an input is large."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function, **options: Any) -> Function:
    """`function` compiled, without the GIL, and cached on disk wherever that is possible."""
    import numba

    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        # A read-only install with no writable home: Numba refuses to cache, so compile each time.
        return cast(Function, numba.njit(**options)(function))
