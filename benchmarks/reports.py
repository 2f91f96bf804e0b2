"""Reports: a million rows may cost at most three times what a thousand do."""

import tempfile
from pathlib import Path

import fitline
from benchmarks.harness import duration, python, regression, row, seconds, shape

MOST = 3
SIZES = (1000, 10**6)


def _race(work, p, report):
    """The fit is timed too, since a fit keeps what its first report computes."""
    times, sizes = [], []
    with tempfile.TemporaryDirectory() as folder:
        for n in SIZES:
            x, y = regression(n, p)
            time, path = seconds(lambda x=x, y=y: report(x, y, Path(folder, "report.html")))
            times.append(time)
            sizes.append(path.stat().st_size)
    ratio = times[1] / times[0]
    row(
        f"{work}, {shape(SIZES[1], p)} ({sizes[1] / 1e6:.2f} MB)",
        duration(times[1]),
        f"itself at {shape(SIZES[0], p)} {duration(times[0])}",
        f"{ratio:.2f}x the cost",
        f"at most {MOST}x" + ("" if ratio <= MOST else ", missed"),
    )


def least_squares():
    _race("fit and report", 10, lambda x, y, path: fitline.ols(x, y).report(path))


def one_predictor():
    _race("fit and report in Chinese", 1, lambda x, y, p: fitline.ols(x, y).report(p, lang="zh"))


def lasso():
    _race("lasso and report", 10, lambda x, y, path: fitline.lasso(x, y).report(path))


def imports():
    code = (
        "import sys, fitline\n"
        "fit = fitline.ols([1, 2, 4, 5], [2, 3, 7, 8])\n"
        "str(fit), fit._repr_html_(), fit.explain(), fit.predict(3)\n"
        "print('matplotlib' in sys.modules)"
    )
    loaded = python(code).strip() == "True"
    verdict = "never" + ", missed" * loaded
    row(
        "Matplotlib imported by a fit that draws nothing", "yes" if loaded else "no", target=verdict
    )


CASES = [least_squares, one_predictor, lasso, imports]
