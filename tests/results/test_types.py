"""What a type checker makes of a user's program."""

import re
import subprocess
import sys
from importlib.util import find_spec

from support import ROOT, skip_without

PROGRAM = """\
from typing import assert_type

import fitline

fit = fitline.ols("y ~ x", "a.csv", se="hc3", weights="w", sheet=2)
assert_type(fit, fitline.LeastSquares)
assert_type(fit.coef["x"], float)
assert_type(fit.update("b.csv").train, fitline.Score)
assert_type(fitline.lasso("y ~ x", "a.csv", by="g", alpha=[1, 2])["a"], fitline.Penalized)
assert_type(fitline.compare("y ~ x", "a.csv").best, fitline.Fit)
assert_type(fitline.robust("y ~ x", "a.csv", method="huber").scale, float)
fit.coeff  # wrong
fitline.olss  # wrong
fitline.ols("y ~ x", "a.csv", se="hc9")  # wrong
fitline.ols("y ~ x", "a.csv", cluser="g")  # wrong
fitline.ols("y ~ x", "a.csv", by="g").coef  # wrong
fitline.ridge("y ~ x", "a.csv").f_p  # wrong
fit.predict(1, 2, 3, 4)  # wrong
fit.plot(titel="a")  # wrong
"""


def test_mypy_rejects_just_the_wrong_lines(tmp_path):
    if not find_spec("mypy"):
        skip_without("mypy")
    (tmp_path / "program.py").write_text(PROGRAM)
    # From the project's folder, so that it can use the cache of the source's own check.
    command = [sys.executable, "-m", "mypy", tmp_path / "program.py"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
    rejected = set(map(int, re.findall(r"program\.py:(\d+): error", done.stdout)))
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert rejected == {number for number, line in lines if line.endswith("# wrong")}, done.stdout
