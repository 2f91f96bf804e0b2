"""Cross-validated lasso and ridge, compare, selection, and the scikit-learn estimators.

Everyone gets the same ten folds and the same 100 penalties. The peers run at their default
tolerances, on columns that are already standardised; beside each time is its miss of the optimality
conditions, as a share of the chosen penalty. Their least errors must agree with ours.
"""

import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import PredefinedSplit

import fitline
import fitline.sklearn
from benchmarks.harness import duration, race, row, seconds, shape
from fitline.sources.selection import shuffled

FOLDS = 10
PATIENCE = 15  # seconds
GLMNET = """
suppressMessages(library(glmnet))
given <- commandArgs(TRUE); n <- as.integer(given[2]); p <- as.integer(given[3])
file <- file(given[1], "rb"); take <- function(count) readBin(file, "double", count)
x <- matrix(take(n * p), n); y <- take(n); fold <- take(n) + 1; lambda <- take(100)
times <- c()
while (length(times) < 2 || (sum(times) < 1.5)) {
  start <- Sys.time()
  fit <- cv.glmnet(x, y, foldid = fold, lambda = lambda)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(format(c(min(times), min(fit$cvm), fit$lambda.min, coef(fit, "lambda.min")[-1]), digits = 17))
"""


def slopes_of(fit):
    return np.array(list(fit.coef.values()))[1:]


def problem(n, p):
    """Standardised columns that all correlate by 0.5, of which up to 20 matter."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    count = min(20, p // 2)
    return x, x[:, :count] @ rng.normal(size=count) + 2 * rng.normal(size=n)


def folds_of(n):
    return shuffled(np.arange(n), n, 0) % FOLDS


def miss(x, y, alpha, slopes):
    gradient = x.T @ (y - y.mean() - x @ slopes) / len(y)
    gaps = np.where(
        slopes == 0, np.abs(gradient) - alpha, np.abs(gradient - alpha * np.sign(slopes))
    )
    return max(gaps.max(), 0.0) / alpha


def scikit_learn(x, y, fold, alphas):
    model = linear_model.LassoCV(alphas=alphas, cv=PredefinedSplit(fold)).fit(x, y)
    return model.mse_path_.mean(axis=1).min(), model.alpha_, model.coef_


def skglm(x, y, fold, alphas):
    """None if it runs out of patience, as it does on tall data."""
    from skglm import Lasso

    errors, deadline = np.zeros(len(alphas)), perf_counter() + PATIENCE
    for test in (fold == k for k in range(FOLDS)):
        rows, start = np.asfortranarray(x[~test]), None
        for part in np.split(np.arange(len(alphas)), 20):
            coef = Lasso().path(rows, y[~test], alphas[part], start)[1]
            errors[part] += ((x[test] @ coef[:-1] + coef[-1] - y[test, None]) ** 2).sum(axis=0)
            start = coef[:, -1].copy()
            if perf_counter() > deadline:
                return None
    alpha = alphas[errors.argmin()]
    return errors.min() / len(y), alpha, Lasso(alpha).fit(x, y).coef_


def has_glmnet():
    command = ["Rscript", "-e", "library(glmnet)"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def glmnet(x, y, fold, alphas):
    """Timed inside R, so that neither its start nor reading the data counts."""
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data"), Path(folder, "time.R")
        np.concatenate([x.T.ravel(), y, fold, alphas]).tofile(data)
        script.write_text(GLMNET)
        command = ["Rscript", script, data, *map(str, x.shape)]
        numbers = np.array(subprocess.check_output(command, text=True).split(), float)
    return numbers[0], (numbers[1], numbers[2], numbers[3:])


def _lasso(n, p, target):
    (x, y), fold = problem(n, p), folds_of(n)
    alphas = np.abs(x.T @ y).max() / n * np.geomspace(1, 1e-3, 100)

    def ours():
        fit = fitline.lasso(x, y, alpha=alphas)
        return fit.tuning.mse.min(), fit.alpha, slopes_of(fit)

    own, answer = seconds(ours)
    peers = {"scikit-learn": seconds(lambda: scikit_learn(x, y, fold, alphas))}
    notes = []
    if not find_spec("skglm"):
        notes.append("skglm is not installed")
    elif (timed := seconds(lambda: skglm(x, y, fold, alphas)))[1] is None:
        notes.append(f"skglm over {PATIENCE} s")
    else:
        peers["skglm"] = timed
    if has_glmnet():
        peers["glmnet"] = glmnet(x, y, fold, alphas)
    else:
        notes.append("glmnet is not installed")
    listed = []
    for name, (time, (error, alpha, slopes)) in sorted(peers.items(), key=lambda item: item[1][0]):
        # Folds are standardised again here, and not by every peer.
        if abs(error / answer[0] - 1) > 0.05:
            raise AssertionError(f"{name} disagrees: {error} against {answer[0]}")
        listed.append(f"{name} {duration(time)} ({miss(x, y, alpha, slopes):.0e})")
    listed += notes
    ratio = min(time for time, _ in peers.values()) / own
    verdict = f"{target}x" + ("" if ratio >= target else ", missed")
    ours_shown = f"{duration(own)} ({miss(x, y, *answer[1:]):.0e})"
    row(f"lasso, {shape(n, p)}", ours_shown, ", ".join(listed), f"{ratio:.2f}x", verdict)


def lasso_small():
    _lasso(442, 10, 5)


def lasso_tall():
    _lasso(200_000, 100, 10)


def lasso_broad():
    _lasso(20_000, 500, 2)


def lasso_wide():
    _lasso(150, 4000, 2)


def ridge():
    x, y = problem(200_000, 100)
    alphas = fitline.ridge(x, y).path.alphas[:100]
    peer = {"RidgeCV": lambda: linear_model.RidgeCV(alphas).fit(x, y).coef_}
    work = "ridge, 200,000 x 100"
    race(work, lambda: slopes_of(fitline.ridge(x, y)), peer, 20, rtol=1e-2)
    race(f"{work}, leaving one out", lambda: slopes_of(fitline.ridge(x, y, folds="loo")), peer)


def compare():
    x, y = problem(200_000, 100)
    peer = {"one LassoCV": lambda: linear_model.LassoCV(cv=FOLDS).fit(x, y).predict(x[:100])}
    work = "compare, 200,000 x 100"
    race(work, lambda: fitline.compare(x, y).predict(x[:100]), peer, 1, rtol=2e-2)


def subsets():
    x, y = problem(1000, 30)
    noise = np.random.default_rng(1).normal(size=1000)
    for name, response in (("15 matter", y), ("none do", noise), ("all alike", x.sum(1) + noise)):
        time, _ = seconds(lambda response=response: fitline.select(x, response, method="best"))
        row(f"best subsets of 30 predictors, {name}", duration(time))


def estimators():
    """The native call's time over the estimator's: within 1.3x is a ratio of 0.77."""
    (x, y), ours = problem(200_000, 100), fitline.sklearn
    raw, tried = {"standardize": False}, {"standardize": False, "shuffle": False}
    alphas = np.geomspace(1e-2, 1e6, 100)
    pairs = [
        (ours.LinearRegression(), lambda: fitline.ols(x, y)),
        (ours.Ridge(), lambda: fitline.ridge(x, y, alpha=1, **raw)),
        (ours.Lasso(0.01), lambda: fitline.lasso(x, y, alpha=0.01, **raw)),
        (ours.ElasticNet(0.01), lambda: fitline.elastic_net(x, y, alpha=0.01, **raw)),
        (ours.RidgeCV(alphas), lambda: fitline.ridge(x, y, alpha=alphas, folds="loo", **raw)),
        (ours.LassoCV(cv=FOLDS), lambda: fitline.lasso(x, y, **tried)),
        (ours.ElasticNetCV(cv=FOLDS), lambda: fitline.elastic_net(x, y, **tried)),
    ]
    for model, native in pairs:
        race(
            f"{type(model).__name__}, 200,000 x 100",
            lambda model=model: model.fit(x, y).coef_,
            {"the native call": lambda native=native: slopes_of(native())},
            0.77,
            rtol=1e-2,
        )


CASES = [lasso_small, lasso_tall, lasso_broad, lasso_wide, ridge, compare, subsets, estimators]
