"""Seeded problems for the tests of the remedies, and plain solutions to set beside ours."""

import numpy as np
from scipy import sparse

from fitline.moments.record import Moments
from fitline.solvers.samples import Scaling
from fitline.solvers.validation.parts import MomentParts, RowParts

STORAGE = ("moments", "rows", "sparse")
AWKWARD = ("plain", "duplicates", "near", "binary", "powers", "units", "walk")


def correlated(n, p, seed=0, noise=1.0, signal=4):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    slopes = np.zeros(p)
    slopes[:signal] = np.resize([3.0, -2.0, 1.5, 1.0], min(signal, p))
    return x, 5 + x @ slopes + noise * rng.normal(size=n)


def awkward(kind, n, p, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    if kind == "duplicates":
        x = x[:, rng.integers(0, p // 2, p)] * rng.choice([1, -1, 2], p)
        x[:, -1] = 0.1
    elif kind == "near":
        x = x[:, rng.integers(0, p // 3, p)] + 1e-7 * rng.normal(size=(n, p))
    elif kind == "binary":
        x = (x > 0.5) * 1.0
    elif kind == "powers":
        x = rng.uniform(1, 2, (n, 1)) ** np.linspace(1, 12, p)
    elif kind == "units":
        x = (x + rng.choice([0, 1e4], p)) * 10.0 ** rng.integers(-6, 7, p)
    elif kind == "walk":
        x = x.cumsum(axis=1).cumsum(axis=1)
    y = (x[:, :3] / x[:, :3].std(axis=0).clip(1e-300)).sum(axis=1) + rng.normal(size=n)
    return x, np.round(y) if kind == "binary" else y


def parts_of(x, y, storage="moments", folds=1, weights=None, **scaling):
    """Row i goes to part i % folds."""
    n, p = x.shape
    weights = np.ones(n) if weights is None else weights
    members = [np.arange(fold, n, folds) for fold in range(folds)]
    if storage != "moments":
        rows = sparse.csr_array(x) if storage == "sparse" else x
        return RowParts(rows, y.reshape(n, -1), weights, members, Scaling(**scaling))
    table = np.column_stack([x, y])
    shifts = np.array([np.median(table[rows], axis=0) for rows in members])
    blocks = [
        np.column_stack([np.ones(len(rows)), table[rows] - shift]) * weights[rows, None] ** 0.5
        for rows, shift in zip(members, shifts, strict=True)
    ]
    moments = Moments(np.array([*map(len, members)]), shifts, np.array([b.T @ b for b in blocks]))
    return MomentParts(moments, p, Scaling(**scaling))


def kkt_miss(x, y, slopes, l1, l2=0.0, *, weights=None, standardize=True, positive=False):
    """The worst miss of the optimality conditions as a share of l1, from the rows themselves."""
    share = np.ones(len(y)) if weights is None else weights
    share = share / share.sum()
    z = x - x[0]
    z = z - share @ z
    scale = np.sqrt(share @ z**2) if standardize else np.ones(x.shape[1])
    residual = y - share @ y - z @ slopes
    gradient = (share * residual) @ z / np.where(scale > 0, scale, 1) - l2 * slopes * scale
    idle = (gradient if positive else np.abs(gradient)) - l1
    return np.where(slopes == 0, idle, np.abs(gradient - l1 * np.sign(slopes))).max() / l1


def rss_of(x, y, columns):
    z = x[:, list(columns)] - x[:, list(columns)].mean(axis=0)
    residual = y - y.mean()
    return float(((residual - z @ np.linalg.lstsq(z, residual, rcond=1e-10)[0]) ** 2).sum())
