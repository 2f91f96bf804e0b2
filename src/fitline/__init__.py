"""Linear regression that is right on any data, fast, and explains itself.

import fitline

fit = fitline.ols("weight ~ height", "students.xlsx")
print(fit)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError

if TYPE_CHECKING:
    from fitline.fitting.read import read as read
    from fitline.kinds.compare.model import Ranking as Ranking
    from fitline.kinds.compare.model import compare as compare
    from fitline.kinds.learning.model import LearningErrors as LearningErrors
    from fitline.kinds.learning.model import learning_curve as learning_curve
    from fitline.kinds.ols.api import ols as ols
    from fitline.kinds.ols.model import OlsModel as OlsModel
    from fitline.kinds.ols.nested import anova as anova
    from fitline.kinds.pcr.model import PcrModel as PcrModel
    from fitline.kinds.pcr.model import pcr as pcr
    from fitline.kinds.penalized.api import elastic_net as elastic_net
    from fitline.kinds.penalized.api import lasso as lasso
    from fitline.kinds.penalized.api import ridge as ridge
    from fitline.kinds.penalized.model import PenalizedModel as PenalizedModel
    from fitline.kinds.select.model import SelectedModel as SelectedModel
    from fitline.kinds.select.search import select as select
    from fitline.models.model import Model as Model
    from fitline.results.side_by_side import side_by_side as side_by_side
    from fitline.show.plots.data import plot as plot
    from fitline.storage.model_file import load as load

# Each name is imported when it is first used, so that a command loads only what it runs.
_HOMES = {
    "Comparison": "kinds.compare.model",
    "Fit": "models.model",
    "LearningCurve": "kinds.learning.model",
    "LeastSquares": "kinds.ols.model",
    "Penalized": "kinds.penalized.model",
    "PrincipalComponents": "kinds.pcr.model",
    "Selected": "kinds.select.model",
    "anova": "kinds.ols.nested",
    "compare": "kinds.compare.model",
    "elastic_net": "kinds.penalized.api",
    "lasso": "kinds.penalized.api",
    "learning_curve": "kinds.learning.model",
    "load": "storage.model_file",
    "ols": "kinds.ols.api",
    "pcr": "kinds.pcr.model",
    "plot": "show.plots.data",
    "read": "fitting.read",
    "ridge": "kinds.penalized.api",
    "select": "kinds.select.search",
    "side_by_side": "results.side_by_side",
}

_CLASSES = {
    "Comparison": "Ranking",
    "Fit": "Model",
    "LearningCurve": "LearningErrors",
    "LeastSquares": "OlsModel",
    "Penalized": "PenalizedModel",
    "PrincipalComponents": "PcrModel",
    "Selected": "SelectedModel",
}

__version__ = "0.1.0"
__all__ = ["FitlineError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fitline' has no attribute {name!r}")
    globals()[name] = found = getattr(
        import_module(f"fitline.{_HOMES[name]}"), _CLASSES.get(name, name)
    )
    return found


def __dir__() -> list[str]:
    return sorted(__all__)
