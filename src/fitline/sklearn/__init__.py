"""scikit-learn's linear models on fitline's solvers: change the import and nothing else.

    from fitline.sklearn import LassoCV

Each class extends scikit-learn's own and replaces its `fit`. See docs/scikit-learn.md.
"""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    from fitline.messages import say

    raise ImportError(say("remedies.needs_sklearn")) from error

from fitline.sklearn.lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV
from fitline.sklearn.least_squares import LinearRegression
from fitline.sklearn.ridge import Ridge, RidgeCV

__all__ = ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV", "LinearRegression", "Ridge", "RidgeCV"]
