"""The models that are compared, each as its default call would fit it."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.kinds.pcr.model import PcrModel
from fitline.kinds.penalized.model import PenalizedModel, method_of
from fitline.kinds.select.search import SearchSpec, bounded_search, fit_selected, least_squares_on
from fitline.models.model import Model
from fitline.models.regularized import RegularizedModel
from fitline.solvers.search.submodel import Terms
from fitline.solvers.validation.cross_validation import Nested, Split, nest
from fitline.solvers.validation.methods import ComponentsMethod, LeastSquaresMethod, Method
from fitline.tuning.data import TuningData, warn_unless

# Of two that use as many predictors, the earlier is the simpler.
MODELS = ("mean", "ols", "select", "lasso", "ridge", "pcr", "elastic_net")
_L1_RATIOS = {"ridge": 0.0, "lasso": 1.0, "elastic_net": 0.5}


@dataclass(frozen=True)
class CandidateModel:
    name: str
    study: TuningData
    method: Method
    candidates: Floats
    tuned: RegularizedModel | None  # its fit on all the rows, for those that tune or select

    @classmethod
    def of(cls, name: str, study: TuningData) -> "CandidateModel":
        asked, function = study.provenance.call, "ols" if name == "mean" else name
        call = replace(asked.member(name), function=function, parent=asked.function)
        own = replace(study, provenance=replace(study.provenance, call=call))
        method = Method()
        fit: RegularizedModel | None = None
        if name == "mean":
            # The mean is the mean, even where the formula has no intercept.
            scaling = replace(study.scaling, intercept=True)
            own = replace(own, parts=study.parts.scaled(scaling))
        elif name == "ols":
            study.check_dense()
            method = LeastSquaresMethod(Terms(np.arange(study.whole.width + 1)))
        elif name == "select":
            assert study.folding is not None
            quiet = replace(own, folding=replace(study.folding, asked=False))
            method, fit = SearchSpec().settled(study)[1], fit_selected(quiet, SearchSpec(), "min")
        elif name == "pcr":
            method, fit = ComponentsMethod(), PcrModel.of(own, None, "min")
        else:
            ratio = _L1_RATIOS[name]
            method, fit = method_of(name, ratio), PenalizedModel.of(own, name, ratio, None, "min")
        candidates = fit.tuning.candidates if fit and fit.tuning else np.zeros(1)
        return cls(name, own, method, candidates, fit)

    def nested(self, outer: list[Split], training: bool = False) -> Nested:
        study = self.study
        assert study.folding is not None
        with bounded_search():
            arguments = self.method, self.candidates, outer, study.folding.splitter
            found = nest(study.parts, study.whole, *arguments, training=training)
        warn_unless(found.converged)
        return found

    @property
    def used(self) -> int:
        """How many predictor columns it uses."""
        if self.tuned is not None:
            return self.tuned.used
        return int(np.count_nonzero(self.study.whole.spread)) * (self.name == "ols")

    def fit(self) -> Model:
        if self.tuned is not None:
            return self.tuned
        study = self.study
        if self.name == "ols":
            return least_squares_on(study, range(len(study.design.formula.terms)))
        inputs = study.provenance.inputs or study.design.predictors
        provenance = replace(study.provenance, inputs=inputs, ones=None)
        return least_squares_on(replace(study, provenance=provenance), (), intercept=True)
