import inspect

import pytest
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks

import fitline.sklearn as ours

ESTIMATORS = [getattr(ours, name) for name in ours.__all__]
FEW = {"LassoCV": {"alphas": 5}, "ElasticNetCV": {"alphas": 5}}


@parametrize_with_checks(
    [
        *(estimator(**FEW.get(estimator.__name__, {})) for estimator in ESTIMATORS),
        ours.LinearRegression(positive=True),
        ours.RidgeCV(cv=3),
    ]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_parameters_and_defaults_are_scikit_learns(estimator):
    theirs = getattr(linear_model, estimator.__name__)
    assert estimator().get_params() == theirs().get_params()
    assert [*inspect.signature(estimator.fit).parameters] == [
        *inspect.signature(theirs.fit).parameters
    ]
