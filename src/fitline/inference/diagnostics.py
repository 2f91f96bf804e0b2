"""Tests of the residuals, from the sums of one pass."""

import math
from dataclasses import dataclass, field

import numpy as np

from fitline.arrays import Floats
from fitline.frozen import FrozenDict
from fitline.inference.distributions import chi2_p, f_p
from fitline.inference.residual_sums import ResidualSums
from fitline.solvers.exact.rank import sweep
from fitline.solvers.exact.solution import Solution, column_sizes

NAN = math.nan


@dataclass(frozen=True)
class Diagnostics:
    """Of the weighted residuals. NaN is undefined, as it is for an exact fit."""

    skew: float = NAN
    kurtosis: float = NAN  # 3 for a normal distribution
    omnibus: float = NAN  # D'Agostino and Pearson's K²
    omnibus_p: float = NAN
    jarque_bera: float = NAN
    jarque_bera_p: float = NAN
    durbin_watson: float = NAN
    breusch_pagan: float = NAN  # Koenker's studentised form
    breusch_pagan_p: float = NAN
    breusch_pagan_original: float = NAN
    breusch_pagan_original_p: float = NAN
    breusch_pagan_df: float = NAN
    reset: float = NAN  # F for adding the squared and cubed fitted values
    reset_p: float = NAN
    reset_df: float = NAN
    loo_rmse: float = NAN  # each row predicted by the fit on the others
    loo_r2: float = NAN
    # For each numeric predictor, F and p for adding its square.
    squares: dict[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "squares", FrozenDict(self.squares))


def diagnose(solution: Solution, sums: ResidualSums, names: list[str]) -> Diagnostics:
    n, df = int(solution.moments.n), solution.df_resid
    m1, m2, m3, m4 = (sums.powers / n).tolist()
    spread = m2 - m1**2 if m2 - m1**2 > 1e-12 * m2 else NAN
    skew = (m3 - 3 * m1 * m2 + 2 * m1**3) / spread**1.5
    kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / spread**2
    jarque_bera = n / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    omnibus = (
        _skew_z(skew, n) ** 2 + _kurtosis_z(kurtosis, n) ** 2 if n >= 8 and skew == skew else NAN
    )

    explained, bp_df = _explained_variance(solution, sums)
    koenker = explained / (m4 - m2**2) if m4 - m2**2 > 1e-12 * m4 else NAN
    original = explained / (2 * m2**2)

    gains, reset_gain, reset_df = probe_gains(solution, sums)
    reset = added_f(reset_gain, reset_df, df)
    tests = [added_f(gain, 1, df) for gain in gains[: len(sums.curvable)].tolist()]
    press = NAN if sums.exact_rows else sums.press * solution.variance
    return Diagnostics(
        *(skew, kurtosis, omnibus, chi2_p(omnibus, 2), jarque_bera, chi2_p(jarque_bera, 2)),
        float(sums.steps.squares / sums.powers[1]),
        *(koenker, chi2_p(koenker, bp_df), original, chi2_p(original, bp_df), bp_df),
        *(reset, f_p(reset, reset_df, df - reset_df), reset_df),
        math.sqrt(press / solution.plain.weight) * solution.y_unit,
        1 - press / solution.tss if solution.tss else NAN,
        {
            names[place - 1]: (f, f_p(f, 1, df - 1))
            for place, f in zip(sums.curvable, tests, strict=True)
            if f == f
        },
    )


def probe_gains(solution: Solution, sums: ResidualSums) -> tuple[Floats, float, int]:
    """The fall in RSS, over sigma², from each square and each cube; from f² and f³, with its df."""
    along = solution.whiten.T @ sums.probe_cross
    left = sums.probe_squares - (along * along).sum(axis=0)
    # The square of a two-valued column adds nothing.
    left[left <= 1e-9 * sums.probe_squares] = NAN
    gains = sums.probe_residual**2 / left
    if np.isnan(left[0]):
        return gains[2:], gains[1], int(gains[1] == gains[1])
    shared = (sums.probe_pair - along[:, 0] @ along[:, 1]) / left[0]
    rest = left[1] - shared**2 * left[0]
    if not rest > 1e-9 * sums.probe_squares[1]:
        return gains[2:], gains[0], 1
    return (
        gains[2:],
        gains[0] + (sums.probe_residual[1] - shared * sums.probe_residual[0]) ** 2 / rest,
        2,
    )


def added_f(gain: float, added: int, df: int) -> float:
    if not added or df <= added or gain != gain:
        return NAN
    return float(gain / added / (max(df - gain, 1e-14 * df) / (df - added)))


def _explained_variance(solution: Solution, sums: ResidualSums) -> tuple[float, int]:
    """The sum of squares that a constant and the predictors explain of e², and its df."""
    whiten, gram = solution.whiten, sums.unweighted
    if gram is not solution.moments.gram or not solution.intercept:
        sizes = column_sizes(gram)
        whiten = (
            sweep(gram / sizes / sizes[:, None], np.union1d([0], solution.kept))[1] / sizes[:, None]
        )
    along = (whiten.T @ sums.variance_cross)[1:]
    return float(along @ along) if len(along) else NAN, len(along)


def _skew_z(skew: float, n: int) -> float:
    """D'Agostino (1970)."""
    y = skew * math.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    beta = 3 * (n**2 + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w2 = math.sqrt(2 * (beta - 1)) - 1
    return math.asinh(y * math.sqrt((w2 - 1) / 2)) / math.sqrt(math.log(w2) / 2)


def _kurtosis_z(kurtosis: float, n: int) -> float:
    """Anscombe and Glynn (1983)."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    x = (kurtosis - 3 * (n - 1) / (n + 1)) / math.sqrt(variance)
    skew = (
        6
        * (n**2 - 5 * n + 2)
        / ((n + 7) * (n + 9))
        * math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    )
    a = 6 + 8 / skew * (2 / skew + math.sqrt(1 + 4 / skew**2))
    below = 1 + x * math.sqrt(2 / (a - 4))
    return (
        (1 - 2 / (9 * a) - math.cbrt((1 - 2 / a) / below)) / math.sqrt(2 / (9 * a))
        if below
        else NAN
    )
