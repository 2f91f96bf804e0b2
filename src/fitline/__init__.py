"""Linear regression that is right on any data, fast, and explains itself.

    import fitline

    fit = fitline.ols("weight ~ height", "students.xlsx")
    print(fit)

`help(fitline.ols)` shows the way from there to coefficients, intervals and a plot.
"""

import ast
from importlib import import_module
from pathlib import Path

from fitline.version import VERSION

__version__ = VERSION

# The stub lists the public names, for type checkers and for this. Each is imported when it is first
# used, so that a command loads only what it runs.
_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_text("utf-8"))
_HOMES = {
    alias.name: str(line.module)
    for line in _STUB.body
    if isinstance(line, ast.ImportFrom)
    for alias in line.names
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fitline' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(_HOMES[name]), name)
    return found


def __dir__() -> list[str]:
    return __all__
