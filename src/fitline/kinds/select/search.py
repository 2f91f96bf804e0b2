"""`fitline.select`: choosing terms by best subsets or by stepwise search."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Unpack

import numpy as np

from fitline.errors import FitlineError
from fitline.fitting.options import Options, in_its_language, one_of, whole_number
from fitline.fitting.solving import solve
from fitline.formula.design import Design
from fitline.formula.syntax import Node
from fitline.formula.terms import term_label
from fitline.inference.covariance import CovarianceSpec, covariance
from fitline.kinds.ols.model import OlsModel
from fitline.kinds.select.model import CRITERIA, METHODS, SelectedModel, Step
from fitline.moments.rows import Rows
from fitline.solvers.search.best_subsets import MOST_TERMS, SearchTooLong, best_subsets
from fitline.solvers.search.stepwise import Moves, descend
from fitline.solvers.search.submodel import Submodel, Subset, Terms
from fitline.solvers.validation.methods import SelectionMethod
from fitline.tuning.data import TuningData, TuningSpec, checked_rule
from fitline.tuning.folding import Folding

# Up to this many terms, the exact search is quick enough to be the default.
DEFAULT_BEST_TERMS = 30
MOST_BEST_COLUMNS = 200
MOST_BACKWARD_COLUMNS = 1000
# The work spent on the best model of every size before settling for the winner: a second or two.
_PATIENCE = 5e8
_OTHER_NAMES = {"both": "stepwise"} | dict.fromkeys(
    ["exhaustive", "best_subset", "best_subsets", "best-subset", "best-subsets"], "best"
)


@in_its_language
def select(
    formula: Any,
    data: Any = None,
    *,
    method: str | None = None,
    criterion: str | None = None,
    size: int | None = None,
    start: str | None = None,
    rule: str | None = None,
    folds: int | str | None = None,
    groups: Any = None,
    ordered: bool = False,
    by: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Choose among a formula's terms, and fit those by least squares.

    A categorical moves as a whole, and main effects stay as long as their interaction does.

    method: "best" searches all subsets exactly, and is the default up to 30 terms. "forward" adds
        terms, "backward" drops them, and "stepwise", the default for more, does both.
    criterion: "bic" (the default), "aic", or "cv", which cross-validates the number of slopes and
        is the default when there are fewer than two rows for each column.
    size: take the best model of at most this many slopes, in place of a criterion.
    start: where "stepwise" begins: "empty" (the default) or "full".

    The other options are those of `lasso`. Returns a `Selected`, which offers no p-values: those
    of terms that were picked for looking good are too small.
    """
    named = method and _OTHER_NAMES.get(str(method).lower(), method)
    wish = SearchSpec(
        None if method is None else one_of("method", named, METHODS),
        None if criterion is None else one_of("criterion", criterion, CRITERIA),
        None if size is None else whole_number("size", size, 0),
        None if start is None else one_of("start", start, ("empty", "full")),
    )
    if start is not None and wish.method != "stepwise":
        raise FitlineError("options.needs_other", name="start", other="method='stepwise'")
    if size is not None and criterion is not None:
        raise FitlineError("options.conflict", first="size", second="criterion")
    if rule is not None and wish.criterion != "cv":
        raise FitlineError("options.needs_other", name="rule", other="criterion='cv'")
    checked = checked_rule(rule, True, "criterion")
    folding = Folding.of(folds, groups, ordered, options)
    own = vars(wish) | {"rule": rule, "folds": folds, "ordered": ordered}
    choosing = size is None and wish.criterion in (None, "cv")
    request = TuningSpec.of("select", options, own, {"groups": groups, "by": by}, folding, choosing)
    return request.run(formula, data, lambda study: fit_selected(study, wish, checked))


@dataclass(frozen=True)
class SearchSpec:
    """The options of a selection. Those left open are settled by the shape of the data."""

    method: str | None = None
    criterion: str | None = None
    size: int | None = None
    start: str | None = None

    def settled(self, study: TuningData) -> tuple[str, SelectionMethod]:
        study.check_dense()
        terms, whole = terms_of(study.design), study.whole
        roomy = 2 * whole.width <= whole.n
        small = len(terms) <= DEFAULT_BEST_TERMS and whole.width <= MOST_BEST_COLUMNS
        method = self.method or ("best" if small and (roomy or len(terms) <= 15) else "stepwise")
        from_full = method == "backward" or self.start == "full"
        if method == "best" and (len(terms) > MOST_TERMS or whole.width > MOST_BEST_COLUMNS):
            limits = {"limit": MOST_TERMS, "columns": MOST_BEST_COLUMNS}
            raise FitlineError("remedies.too_many_terms", count=len(terms), **limits)
        if from_full and whole.width >= whole.freedom:
            raise FitlineError("remedies.no_full_model", rows=whole.n, columns=whole.width)
        if from_full and whole.width > MOST_BACKWARD_COLUMNS:
            raise FitlineError("remedies.too_wide_for_backward", limit=MOST_BACKWARD_COLUMNS)
        moves = (
            None
            if method == "best"
            else Moves(method != "backward", method != "forward", from_full)
        )
        by_size = self.size is not None or not roomy
        return method, SelectionMethod(terms, moves, self.criterion or ("cv" if by_size else "bic"))


def terms_of(design: Design) -> Terms:
    """A term's parents are the formula's terms whose factors are some of its own."""
    terms = design.formula.terms
    edges = np.append(0, np.cumsum(np.bincount(design.term_of, minlength=len(terms))))
    crossed = [number for number, term in enumerate(terms) if len(term) > 1]
    places = {frozenset(term): number for number, term in enumerate(terms)} if crossed else {}
    parents = {}
    for number in crossed:
        term = terms[number]
        parts = (frozenset(c) for k in range(1, len(term)) for c in combinations(term, k))
        parents[number] = tuple(places[part] for part in parts if part in places)
    return Terms(edges, parents)


@contextmanager
def bounded_search() -> Iterator[None]:
    try:
        yield
    except SearchTooLong:
        raise FitlineError("remedies.search_too_long") from None


def fit_selected(study: TuningData, wish: SearchSpec, rule: str) -> SelectedModel:
    name, method = wish.settled(study)
    whole, by_size, size, tuning = study.whole, method.criterion == "cv", wish.size, None
    if size is not None and size > (most := min(whole.width, whole.freedom - 1)):
        raise FitlineError("remedies.size_too_large", size=size, most=max(most, 0))
    with bounded_search():
        if study.folding is not None and (study.folding.asked or (by_size and size is None)):
            given = None if size is None else np.array([float(size)])
            tuning, _ = study.tuned(method, "size" if by_size else "", given, rule)
            assert tuning is not None
            size = int(tuning.candidates[tuning.chosen])
        models, complete = _models(study, method, max(method.most(whole), size or 0))
    if by_size:
        chosen = min((m for m in models if m.size <= (size or 0)), key=lambda model: model.rss)
    else:
        chosen = method.winner(whole, models) if method.moves is None else models[-1]

    fit = least_squares_on(study, chosen.terms)
    inputs = study.provenance.inputs or study.design.predictors
    ones = study.provenance.ones and (study.provenance.ones[0], 0)
    return SelectedModel(
        design=fit.design,
        provenance=replace(study.provenance, inputs=inputs, ones=ones),
        rows=fit.rows,
        line=fit.line,
        slack=study.slack(Submodel(whole, method.terms, method.terms.marked(chosen)).coef, fit.rss),
        n=whole.n,
        rss=fit.rss,
        tss=float(whole.yy[0]) * whole.weight,
        tuning=tuning,
        method=name,
        criterion=method.criterion if wish.size is None else "size",
        offered=len(method.terms),
        steps=_steps(study, models),
        chosen=len(models) - 1 - models[::-1].index(chosen),
        complete=complete,
        aliased=np.asarray(fit.solution.aliased) - 1,
        saturated=whole.width >= whole.freedom,
    )


def _models(study: TuningData, method: SelectionMethod, most: int) -> tuple[list[Subset], bool]:
    whole, by_size = study.whole, method.criterion == "cv"
    if method.moves is None:
        price = None if by_size else method.price(whole)
        return best_subsets(whole, method.terms, most, price, _PATIENCE)
    if by_size:
        best = {model.subset.size: model.subset for model in method.sized(whole, most)}
        return sorted(best.values(), key=lambda model: model.size), True
    return [m.subset for m in descend(whole, method.terms, method.moves, method.price(whole))], True


def _steps(study: TuningData, models: Sequence[Subset]) -> tuple[Step, ...]:
    terms, before, steps = study.design.formula.terms, set[int](), []
    for model in models:
        now = set(model.terms)
        added, dropped = (
            tuple(term_label(terms[t]) for t in sorted(s)) for s in (now - before, before - now)
        )
        rss = model.rss if model.size else float(study.whole.yy[0])
        steps.append(Step(added, dropped, model.size, rss * study.whole.weight))
        before = now
    return tuple(steps)


def least_squares_on(study: TuningData, terms: Sequence[int], intercept: bool = False) -> OlsModel:
    """The precise fit of some of the terms, on the rows that all of them have."""
    design = study.design
    kept = tuple(design.formula.terms[term] for term in terms)
    formula = replace(design.formula, terms=kept, intercept=design.intercept or intercept)
    factors = set(formula.factors())
    used = {name for node in (*factors, *formula.responses) for name in node.names()}
    levels = {factor: found for factor, found in design.levels.items() if factor in factors}
    nodes = set(Node("sum", parts=(*factors, *formula.responses)).walk())
    bases = {call: basis for call, basis in design.bases.items() if call in nodes}
    design = replace(design, formula=formula, levels=levels, bases=bases, dates=design.dates & used)
    rows, [solution] = solve(Rows(study.rows.selected, design))
    errors = covariance(solution, rows, CovarianceSpec())
    return OlsModel(design, study.provenance, solution, errors, rows=rows)
