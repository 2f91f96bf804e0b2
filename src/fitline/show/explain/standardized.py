"""The working of ridge, the lasso, the elastic net and principal component regression."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.fitting.scores import ErrorSums
from fitline.inference.residuals import add
from fitline.kinds.pcr.model import PcrModel
from fitline.kinds.penalized.model import PenalizedModel
from fitline.lazy import cached_property
from fitline.messages import say
from fitline.messages.numbers import number
from fitline.moments.basis import Basis
from fitline.moments.block import Block
from fitline.moments.seal import Predictor
from fitline.show.document import Document
from fitline.show.explain.writing import (
    ENOUGH_DIGITS,
    MOST_TERMS,
    abridged,
    beside_the_fit,
    by_route,
    digits_kept,
    figure,
    matrix,
    part,
    steps,
    words,
)
from fitline.show.mathml import Math
from fitline.solvers.penalized.optimality import misses
from fitline.tuning.gathering import row_weights


@dataclass(frozen=True, eq=False)
class StandardizedWorking:
    """Z is the predictors as the penalty sees them: less their centres, over their scales."""

    fit: PenalizedModel | PcrModel
    weight: float
    centres: Floats  # of the predictors, and last of y
    spreads: Floats  # standard deviations
    products: Floats  # the cross-products of the `used` columns and y, about the centres
    used: Ints  # all the columns or, under an L1 penalty, those whose slopes are not zero
    along: Floats  # of each centred column with the fit's residuals
    rss: float

    @classmethod
    def of(cls, fit: PenalizedModel | PcrModel) -> "StandardizedWorking":
        rows, used = fit.own_rows(), columns_used(fit)
        totals, errors = rows.scan(partial(_totals, fit.predictor), add)
        means = totals[1:] / totals[0]
        centres = means * fit.design.intercept
        work = partial(_centred_sums, fit.predictor, means, centres, used)
        squares, products, along = rows.scan(work, add)
        spreads = np.sqrt(np.maximum(squares, 0) / totals[0])
        # A constant column has only rounding for its spread. With no intercept it has its size.
        spreads = np.where(spreads > 1e-14 * np.abs(means), spreads, np.abs(means - centres))
        return cls(fit, totals[0], centres, spreads, products, used, along, errors.squares)

    @cached_property
    def _units(self) -> Floats:
        """One over each scale; zero for a constant column, which takes no part."""
        spreads = self.spreads[:-1]
        scales = spreads if self.fit.standardize else np.ones(len(spreads))
        units: Floats = np.divide(1.0, scales, out=np.zeros(len(scales)), where=spreads > 0)
        return units

    @cached_property
    def _scaled(self) -> Floats:
        """The fit's slopes on Z."""
        units = self._units
        slopes: Floats = np.divide(self.fit.line.slopes, units, out=0 * units, where=units > 0)
        return slopes

    @cached_property
    def _system(self) -> tuple[Floats, Floats]:
        """ZᵀZ and Zᵀy."""
        units = self._units[self.used]
        return self.products[:-1, :-1] * units * units[:, None], self.products[:-1, -1] * units

    @cached_property
    def _solved(self) -> tuple[Floats, Floats]:
        """The matrix that the route inverts, and the slopes on Z that it gives."""
        fit, (gram, right) = self.fit, self._system
        if not len(gram) or not np.isfinite(self.products).all():
            return gram, right * np.nan
        if isinstance(fit, PcrModel):
            sizes, axes = (own[..., ::-1][..., : fit.components] for own in np.linalg.eigh(gram))
            return np.diag(sizes), axes @ (axes.T @ right / sizes)
        l2 = fit.alpha if fit.penalty == "ridge" else self.weight * fit.alpha * (1 - fit.l1_ratio)
        pull = self.weight * fit.alpha * fit.l1_ratio * np.sign(self._scaled[self.used])
        shifted = gram + l2 * np.eye(len(gram))
        return shifted, np.linalg.pinv(shifted, hermitian=True) @ (right - pull)

    @property
    def _route(self) -> str:
        fit = self.fit
        return "pcr" if isinstance(fit, PcrModel) else "active" if fit.l1_ratio else "ridge"

    @cached_property
    def _names(self) -> list[str]:
        names = {place: name for name, place in self.fit.terms.items()}
        return [names[place] for place in [*[0] * self.fit.design.intercept, *(self.used + 1)]]

    @cached_property
    def _coefficients(self) -> Floats:
        slopes = self._solved[1] * self._units[self.used]
        intercept = self.centres[-1] - self.centres[self.used] @ slopes
        return np.append([intercept] * self.fit.design.intercept, slopes)

    @property
    def routes(self) -> dict[str, dict[str, float]]:
        return by_route(self._names, {self._route: self._coefficients})

    def document(self) -> Document:
        fit, coef = self.fit, self.fit.coef
        sizes = np.append([1.0] * fit.design.intercept, self.spreads[self.used])
        exact = np.array([coef[name] for name in self._names])
        kept = digits_kept(self._coefficients, exact, 1e-3 * self.spreads[-1] / sizes)
        own = {"pcr": self._components, "active": self._lasso, "ridge": self._ridge}[self._route]
        document = [*self._preparing(), *own(), *self._restoring()]
        if kept < ENOUGH_DIGITS and np.isfinite(inverted := self._solved[0]).all():
            condition = number(float(np.linalg.cond(inverted)) if len(inverted) else 1.0, 2)
            document.append(words("system_loses", kept=kept, condition=condition))
        routes = {self._route: self._coefficients}
        return document + beside_the_fit(fit, self._names, routes, {self._route: kept})

    @property
    def _letter(self) -> str:
        """The matrix is X itself when nothing is done to it."""
        return "Z" if self.fit.standardize or self.fit.design.intercept else "X"

    @property
    def _slopes(self) -> str:
        return "c" if self._letter == "Z" else "b"

    @property
    def _transposed(self) -> str:
        return f"{self._letter}^T" + "*W" * (self.fit.provenance.weights is not None)

    def _preparing(self) -> Document:
        fit = self.fit
        weights = [words("weight_matrix", "note")] if fit.provenance.weights else []
        if self._letter == "X":
            return [words("as_they_are", y=fit.response), *weights]
        scales = self.spreads[:-1] if fit.standardize else np.ones(fit.design.width)
        columns = zip(fit.design.names[:MOST_TERMS], self.centres, scales, strict=False)
        rows = [[name, figure(centre, 7), figure(scale, 7)] for name, centre, scale in columns]
        how = (
            "centred"
            if not fit.standardize
            else "standardized"
            if fit.design.intercept
            else "scaled"
        )
        return [
            part("prepare"),
            words(how, y=fit.response),
            *weights,
            steps("z_j", "(x_j - m_j) / s_j"),
            *abridged([say("columns.term"), Math("m_j"), Math("s_j")], rows, fit.design.width),
        ]

    def _restoring(self) -> Document:
        if self._letter == "X":
            return []
        intercept = [figure(b, 7) for b in self._coefficients[: self.fit.design.intercept]]
        return [
            part("restore"),
            steps("b_j", "c_j / s_j"),
            *(steps("b_0", "mean(y) - sum(b_j*m_j)", value) for value in intercept),
        ]

    def _ridge(self) -> Document:
        assert isinstance(self.fit, PenalizedModel)
        z, zt, c, names = self._letter, self._transposed, self._slopes, self.fit.design.names
        penalty = self.fit.alpha * (1 if self.fit.penalty == "ridge" else self.weight)
        return [
            part("ridge"),
            words("ridge_objective"),
            steps("L", f"RSS + lambda*norm({c})^2"),
            steps("lambda", figure(penalty, 7)),
            steps(c, f"({zt}*{z} + lambda*I)^-1*{zt}*y"),
            matrix(f"{zt}*{z} + lambda*I", self._solved[0], names),
            matrix(f"{zt}*y", self._system[1], names),
            matrix(c, self._solved[1], names),
        ]

    def _lasso(self) -> Document:
        fit, slopes, c = self.fit, self._scaled, self._slopes
        assert isinstance(fit, PenalizedModel)
        z, zt, n = self._letter, self._transposed, "sum(w)" if fit.provenance.weights else "n"
        l1, l2 = fit.alpha * fit.l1_ratio, fit.alpha * (1 - fit.l1_ratio)
        size, squares = float(np.abs(slopes).sum()), float(slopes @ slopes)
        objective = self.rss / (2 * self.weight) + l1 * size + l2 / 2 * squares
        gradient = self.along * self._units / self.weight - l2 * slopes
        missed = misses(slopes, gradient, l1, positive=False)
        # A gradient is a sum over the rows, and so has rounding errors of its own.
        allowed = 1e-6 * l1 + 1e-11 * self.spreads[-1] * self.spreads[:-1] * self._units
        verdicts = ["summary.yes" if holds else "summary.no" for holds in missed <= allowed]
        order = np.sort(np.lexsort((-np.abs(gradient), slopes == 0))[:MOST_TERMS])
        rows = [
            [
                fit.design.names[at],
                figure(slopes[at], 6),
                figure(gradient[at], 6),
                say(verdicts[at]),
            ]
            for at in order
        ]
        headers = [say("columns.term"), Math(f"{c}_j"), Math("g_j"), say("explain.holds")]

        def also(text: str) -> str:
            return text if l2 else ""

        return [
            part("objective"),
            words("elastic_objective" if l2 else "lasso_objective"),
            *([steps("lambda_1", "alpha*rho", figure(l1, 7))] if l2 else []),
            *([steps("lambda_2", "alpha*(1 - rho)", figure(l2, 7))] if l2 else []),
            *([] if l2 else [steps("lambda", "alpha", figure(l1, 7))]),
            steps(
                "L",
                f"RSS/(2*{n}) + lambda{also('_1')}*sum(abs({c}_j))"
                + also(f" + (lambda_2/2)*sum({c}_j^2)"),
                f"{figure(self.rss, 7)}/(2*{figure(self.weight)})"
                f" + {figure(l1, 7)}*{figure(size, 7)}"
                + also(f" + {figure(l2 / 2, 7)}*{figure(squares, 7)}"),
                figure(objective, 7),
            ),
            part("optimality"),
            words("gradient"),
            steps("g", f"{zt}*(y - {z}*{c}) / {n}" + also(f" - lambda_2*{c}")),
            words("where_used"),
            steps("g_j", f"lambda{also('_1')}*sign({c}_j)"),
            words("where_zero"),
            steps(f"abs(g_j) <= lambda{also('_1')}", figure(l1, 6)),
            *abridged(headers, rows, fit.design.width),
            words(
                "optimal" if (missed <= allowed).all() else "not_optimal",
                count=fit.design.width,
                miss=number(max(float(missed.max(initial=0.0)), 0.0), 2),
            ),
            words("active"),
            steps(
                c,
                f"({zt}*{z}{also(f' + {n}*lambda_2*I')})^-1"
                f"*({zt}*y - {n}*lambda{also('_1')}*sign({c}))",
            ),
        ]

    def _components(self) -> Document:
        fit, (gram, right) = self.fit, self._system
        assert isinstance(fit, PcrModel)
        z, zt, c, names = self._letter, self._transposed, self._slopes, fit.design.names
        sizes = self._solved[0].diagonal()
        rows = [
            [str(at), figure(size, 7), f"{size / gram.trace():.2%}"]
            for at, size in enumerate(sizes[:MOST_TERMS].tolist(), 1)
        ]
        headers = [say("remedies.component"), Math("d_k"), say("remedies.explained")]
        return [
            part("components"),
            matrix(f"{zt}*{z}", gram, names),
            matrix(f"{zt}*y", right, names),
            words("eigenvectors", count=fit.components),
            *abridged(headers, rows, len(sizes)),
            steps(c, f"sum(v_k*(v_k^T*{zt}*y / d_k))"),
            matrix(c, self._solved[1], names),
        ]


def columns_used(fit: PenalizedModel | PcrModel) -> Ints:
    is_sparse = isinstance(fit, PenalizedModel) and fit.l1_ratio > 0
    return np.flatnonzero(fit.line.slopes) if is_sparse else np.arange(fit.design.width)


def _totals(predictor: Predictor, block: Block) -> tuple[Any, ...]:
    table = block.matrix(Basis(np.zeros(block.design.width + 1)))
    return table.cross(row_weights(block)), ErrorSums.of(block.y, predictor(block), block.weights)


def _centred_sums(
    predictor: Predictor, means: Floats, centres: Floats, used: Ints, block: Block
) -> Any:
    # Dense pieces of a few million cells, since centring fills in a sparse column.
    rows, total = max(1, (4 << 20) // len(centres)), None
    for first in range(0, block.size, rows):
        piece = block.cut(first, first + rows)
        table, weights = piece.array() - centres, row_weights(piece)
        own = table[:, np.append(used, -1)]
        with np.errstate(all="ignore"):
            along = (weights * (piece.y - predictor(piece))) @ table[:, :-1]
            squares = weights @ (table - (means - centres)) ** 2
            sums = squares, (own * weights[:, None]).T @ own, along
        total = sums if total is None else add(total, sums)
    return total
