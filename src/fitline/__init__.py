"""Linear regression that is right on any data, fast, and explains itself.

import fitline

fit = fitline.ols("weight ~ height", "students.xlsx")
print(fit)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError

if TYPE_CHECKING:
    from fitline.fits.fit import Fit as Fit
    from fitline.fits.least_squares import LeastSquares as LeastSquares
    from fitline.fits.model_file import load as load
    from fitline.fits.nested import anova as anova
    from fitline.fits.ols import ols as ols
    from fitline.fits.read import read as read
    from fitline.fits.side_by_side import side_by_side as side_by_side

# Each name is imported when it is first used, so that a command loads only what it runs.
_HOMES = {
    "Fit": "fits.fit",
    "LeastSquares": "fits.least_squares",
    "anova": "fits.nested",
    "load": "fits.model_file",
    "ols": "fits.ols",
    "read": "fits.read",
    "side_by_side": "fits.side_by_side",
}

__version__ = "0.1.0"
__all__ = ["FitlineError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fitline' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"fitline.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return sorted(__all__)
