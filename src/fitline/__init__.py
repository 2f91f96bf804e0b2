"""Linear regression that is right on any data, fast, and explains itself.

import fitline

fit = fitline.ols("weight ~ height", "students.xlsx")
print(fit)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError

if TYPE_CHECKING:
    from fitline.fits.comparison import Comparison as Comparison
    from fitline.fits.comparison import compare as compare
    from fitline.fits.components import PrincipalComponents as PrincipalComponents
    from fitline.fits.components import pcr as pcr
    from fitline.fits.fit import Fit as Fit
    from fitline.fits.learning import LearningCurve as LearningCurve
    from fitline.fits.learning import learning_curve as learning_curve
    from fitline.fits.least_squares import LeastSquares as LeastSquares
    from fitline.fits.model_file import load as load
    from fitline.fits.nested import anova as anova
    from fitline.fits.ols import ols as ols
    from fitline.fits.penalized import Penalized as Penalized
    from fitline.fits.penalties import elastic_net as elastic_net
    from fitline.fits.penalties import lasso as lasso
    from fitline.fits.penalties import ridge as ridge
    from fitline.fits.read import read as read
    from fitline.fits.select import select as select
    from fitline.fits.selected import Selected as Selected
    from fitline.fits.side_by_side import side_by_side as side_by_side
    from fitline.show.plots.data import plot as plot

# Each name is imported when it is first used, so that a command loads only what it runs.
_HOMES = {
    "Comparison": "fits.comparison",
    "Fit": "fits.fit",
    "LearningCurve": "fits.learning",
    "LeastSquares": "fits.least_squares",
    "Penalized": "fits.penalized",
    "PrincipalComponents": "fits.components",
    "Selected": "fits.selected",
    "anova": "fits.nested",
    "compare": "fits.comparison",
    "elastic_net": "fits.penalties",
    "lasso": "fits.penalties",
    "learning_curve": "fits.learning",
    "load": "fits.model_file",
    "ols": "fits.ols",
    "pcr": "fits.components",
    "plot": "show.plots.data",
    "read": "fits.read",
    "ridge": "fits.penalties",
    "select": "fits.select",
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
