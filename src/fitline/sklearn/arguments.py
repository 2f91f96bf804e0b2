"""Checks of an estimator's parameters and weights, which refuse what scikit-learn refuses."""

from numbers import Number, Real
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils import check_array, check_scalar
from sklearn.utils.metadata_routing import process_routing

from fitline.arrays import Floats
from fitline.calls.checks import bad_option
from fitline.errors import FitlineError
from fitline.messages import Message


def check_parameters(estimator: Any) -> None:
    """This is the only use of a private part of scikit-learn, which has no public check."""
    if not get_config()["skip_parameter_validation"]:
        estimator._validate_params()


def checked_weights(given: Any, rows: int) -> Floats:
    weights: Floats = check_array(
        np.full(rows, given) if isinstance(given, Number) else given,
        ensure_2d=False,
        dtype=np.float64,
        order="C",
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (rows,):
        raise FitlineError("remedies.weight_for_each", shape=str(weights.shape), rows=rows)
    if not weights.any():
        raise FitlineError("remedies.weights_all_zero")
    return weights


def checked_numbers(name: str, given: Any) -> Floats:
    """A number, or a flat list of them. Text is no number, whatever it spells."""
    for place, value in enumerate(np.atleast_1d(np.asarray(given, object)).tolist()):
        check_scalar(value, f"{name}[{place}]", Real)
    return np.atleast_1d(np.asarray(given, np.float64))


def checked_alphas(name: str, given: Any) -> Floats:
    alphas = checked_numbers(name, given)
    if not len(alphas) or not (np.isfinite(alphas) & (alphas >= 0)).all():
        raise bad_option(name, given, Message("remedies.needs_alphas"))
    return alphas


def routed_params(model: Any, weights: Any, params: dict[str, Any]) -> Any:
    """What scikit-learn's metadata routing sends to the splitter and the scorer, if it is on."""
    if get_config()["enable_metadata_routing"]:
        return process_routing(model, "fit", sample_weight=weights, **params)
    for name in params:
        raise FitlineError("options.needs_other", name=name, other="enable_metadata_routing=True")
    return None
