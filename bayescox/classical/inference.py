"""Large-sample intervals and tests, shared by every classical fit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from bayescox.errors import check_level

_SINGULAR = 1e-9
_WALD_COLUMNS = pd.Index(["coef", "se", "hr", "lower", "upper", "z", "p"])


def normal_quantile(level: float) -> float:
    """How many standard errors an interval of this level reaches either way."""
    check_level(level)
    return float(special.ndtri((1 + level) / 2))


def wald_table(coef: np.ndarray, se: np.ndarray, index: pd.Index, level: float) -> pd.DataFrame:
    """Log ratios with their Wald intervals and tests: `coef se hr lower upper z p`."""
    reach = normal_quantile(level) * se
    centre = np.where(np.isfinite(coef), coef, 0)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        z = coef / se
        ratios = np.exp([coef, centre - reach, centre + reach])
    values = np.column_stack([coef, se, *ratios, z, 2 * special.ndtr(-np.abs(z))])
    return pd.DataFrame(values, index, _WALD_COLUMNS.copy(), copy=False)


def criteria(loglik: float, parameters: int, events: int) -> tuple[float, float]:
    """AIC and BIC: `-2 loglik`, plus 2 or else log(events) for each parameter."""
    return float(2 * parameters - 2 * loglik), float(np.log(events) * parameters - 2 * loglik)


def with_infinities(variance: np.ndarray, infinite: np.ndarray) -> np.ndarray:
    """The matrix with infinite variances, and missing covariances, for `infinite` estimates."""
    variance = np.where(infinite | infinite[:, None], np.nan, variance)
    variance[infinite, infinite] = np.inf
    return variance


def chi_square_p(chisq: np.ndarray | float, df: np.ndarray | int) -> np.ndarray:
    """The upper tail of chi-square; missing where there is nothing to test."""
    return np.where(df > 0, special.chdtrc(np.maximum(df, 1), np.maximum(chisq, 0)), np.nan)


def chi_square_table(tests: Mapping[str, tuple[float, int]], name: str) -> pd.DataFrame:
    """Named statistics and degrees of freedom as `chisq df p`."""
    chisq = np.array([statistic for statistic, _ in tests.values()], dtype=float)
    df = np.array([count for _, count in tests.values()], dtype=int)
    columns = {"chisq": chisq, "df": df, "p": chi_square_p(chisq, df)}
    return pd.DataFrame(columns, index=pd.Index(list(tests), name=name))


def quadratic_form(
    vector: np.ndarray, variance: np.ndarray, size: np.ndarray | None = None
) -> tuple[float, int]:
    """`vector' variance^-1 vector` and its degrees of freedom, the rank of `variance`.

    A variance counts as zero when it is negligible beside `size`, by default the diagonal.
    """
    if not np.isfinite(vector).all():
        return np.nan, len(vector)
    unit = np.sqrt(np.maximum(np.diag(variance) if size is None else size, 1e-300))
    values, vectors = np.linalg.eigh(variance / np.outer(unit, unit))
    kept = values > (_SINGULAR if size is not None else 1e-13)
    return float(np.sum(((vector / unit) @ vectors[:, kept]) ** 2 / values[kept])), int(kept.sum())
