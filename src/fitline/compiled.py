"""Compiling with Numba, which is imported only here and only when an input is large."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def can_compile() -> bool:
    """False under NUMBA_DISABLE_JIT, when a kernel would run as Python, if at all."""
    import numba

    return not numba.config.DISABLE_JIT


def jit_inner(function: Function, **options: Any) -> Function:
    """`function` compiled, without the GIL, for other compiled functions to call."""
    import numba

    return cast(Function, numba.njit(nogil=True, error_model="numpy", **options)(function))


def jit(function: Function, **options: Any) -> Function:
    """`function` compiled for Python to call, and cached on disk wherever that is possible.

    It must raise nothing of its own, since an error is put down to the cache.
    """
    afresh = jit_inner(function, **options)
    try:
        cached: Any = jit_inner(function, cache=True, **options)
    except RuntimeError:
        # A read-only install with no writable home: Numba refuses to cache, so compile each time.
        return afresh
    if not can_compile():
        return afresh
    is_usable = True

    def call(*arguments: Any) -> Any:
        nonlocal is_usable
        if is_usable:
            try:
                return cached(*arguments)
            except MemoryError:
                raise
            except Exception:
                # A cache that is damaged or cannot be written fails before the function runs.
                is_usable = False
                with suppress(Exception):
                    _empty_cache(function, options)
        return afresh(*arguments)

    return cast(Function, call)


def _empty_cache(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """So that the next run fills it again. Recompiling what was never compiled does only that."""
    unused: Any = jit_inner(function, cache=True, **options)
    unused.recompile()
