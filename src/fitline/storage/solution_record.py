"""A least squares fit in a model file: its moments, from which all else is solved again."""

from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from fitline.accurate import MAX_DEPTH
from fitline.arrays import Floats
from fitline.fitting.aliasing import decimal_eps
from fitline.fitting.provenance import Provenance
from fitline.formula.design import Design
from fitline.inference.covariance import KINDS, Covariance, CovarianceSpec
from fitline.inference.diagnostics import Diagnostics
from fitline.inference.finding import Finding
from fitline.kinds.ols.model import OlsModel
from fitline.moments.basis import Basis
from fitline.moments.digits import FULL, Digits
from fitline.moments.record import Moments
from fitline.solvers.exact.solution import Solution
from fitline.storage.record import Record


def to_record(fit: OlsModel) -> dict[str, Any]:
    solution, basis, covariance = fit.solution, fit.solution.basis, fit.covariance
    return {
        "n": fit.n,
        "kept": solution.kept,
        "exact": solution.rss == 0,
        "eps_bits": np.round(-np.log2(solution.eps)).astype(int),
        "digits": {name: digits._asdict() for name, digits in solution.digits.items()},
        "shift": basis.shift,
        "scale": basis.scale,
        "hard": basis.refined,
        "high": basis.u_high.T if len(basis.refined) else [],
        "depth": basis.depth,
        "low": basis.u_low.T if basis.depth else None,
        "balance": basis.balance if basis.depth else None,
        "gram": _lower(solution.moments.gram),
        "plain_gram": _lower(solution.plain.gram) if len(basis.refined) else None,
        "log_weights": fit.log_weights,
        "errors": {
            **asdict(covariance.spec),
            **{name: getattr(covariance, name) for name in ("df", "clusters", "clipped", "nested")},
            "blind_rows": covariance.full_leverage_rows,
            "middle": None if covariance.meat is None else _lower(covariance.meat),
            "blind": None if covariance.unidentified is None else _lower(covariance.unidentified),
        },
        "diagnostics": asdict(fit.diagnostics),
        "findings": [{"kind": found.kind, "text": found.message} for found in fit._findings],
    }


def from_record(design: Design, provenance: Provenance, record: Record) -> OlsModel:
    size, n = design.width + 2, record["n"].count(1)
    basis, kept = _basis(record, size), record["kept"].places(size - 1)
    moments = Moments(n, basis.shift, _symmetric(record["gram"], size))
    plain = (
        Moments(n, basis.shift, _symmetric(record["plain_gram"], size))
        if len(basis.refined)
        else moments
    )
    for gram in (moments.gram, plain.gram):
        record["gram"].require(
            gram[0, 0] > 0 and gram.diagonal().min() >= 0 and np.abs(gram).max() < 1e150
        )
    eps = 2.0 ** -record["eps_bits"].numbers(size)
    solution = Solution.given(basis, moments, plain, kept, record["exact"].truth(), eps)
    digits = {name: _digits(item) for name, item in record["digits"].items()}
    solution = replace(solution, digits=digits, decimal_eps=decimal_eps(design, digits))

    fit = OlsModel(design, provenance, solution, _covariance(record["errors"], solution), rows=None)
    tests = record["diagnostics"]
    numbers: dict[str, Any] = {
        f.name: tests[f.name].number() for f in fields(Diagnostics) if f.name != "squares"
    }
    squares = {name: tuple(pair.numbers(2).tolist()) for name, pair in tests["squares"].items()}
    findings = [
        Finding(item["kind"].text(), item["text"].message()) for item in record["findings"].each()
    ]
    log_weights = float(record["log_weights"].numbers())
    fit.remember(
        diagnostics=Diagnostics(**numbers, squares=squares),
        _findings=findings,
        log_weights=log_weights,
    )
    return fit


def _digits(record: Record) -> Digits:
    digits = Digits(
        record["significant"].count(0, FULL),
        record["decimals"].count(0, 400),  # the least float64 is near 1e-324
        record["rows"].count(),
        float(record["norm"].numbers()),
    )
    record["norm"].require(digits.norm >= 0)
    return digits


def _basis(record: Record, size: int) -> Basis:
    def moderate(name: str, *shape: int) -> Floats:
        values = record[name].numbers(*shape)
        record[name].require(np.abs(values).max(initial=0.0) < 1e150)
        return values

    refined, depth = record["hard"].places(size), record["depth"].count(0, MAX_DEPTH)
    record["depth"].require(len(refined) or not depth)
    high = moderate("high", len(refined), size).T
    low, balance = (
        (moderate("low", len(refined), size).T, moderate("balance", size))
        if depth
        else (high, np.ones(size))
    )
    scale = record["scale"].numbers(size - 1) if record["scale"] else None
    record["scale"].require((scale is None or scale.min() > 1e-305) and balance.min() > 0)
    return Basis(moderate("shift", size - 1), refined, high, low, depth, balance, scale)


def _covariance(record: Record, solution: Solution) -> Covariance:
    kind, rank = record["kind"].text(), len(solution.kept)
    record["kind"].require(kind in (*KINDS, "cluster"))
    lags = record["lags"].count() if record["lags"] else None
    middle, blind = (
        _symmetric(record[name], rank) if record[name] else None for name in ("middle", "blind")
    )
    rows, clusters = (
        tuple(item.count() for item in record[name].each()) for name in ("blind_rows", "clusters")
    )
    choice = CovarianceSpec(kind, lags, record["cluster"].texts(), record["correct"].truth())
    return Covariance(
        choice,
        record["df"].count(),
        solution.variance,
        middle,
        blind,
        rows,
        clusters,
        record["clipped"].truth(),
        record["nested"].count(),
    )


def _lower(matrix: Floats) -> Floats:
    lower: Floats = matrix[np.tri(len(matrix), dtype=bool)]
    return lower


def _symmetric(record: Record, size: int) -> Floats:
    values = record.numbers(size * (size + 1) // 2)
    matrix, lower = np.zeros((size, size)), np.tri(size, dtype=bool)
    matrix[lower] = matrix.T[lower] = values
    return matrix
