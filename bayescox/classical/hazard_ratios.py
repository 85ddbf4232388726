"""Linear combinations of a Cox fit's coefficients: hazard ratios and linear predictors."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescox.classical.baseline import reference_values
from bayescox.classical.inference import wald_table
from bayescox.classical.predictions import profiles_of
from bayescox.data.contrasts import Contrast, check_constant, time_functions
from bayescox.data.prediction_times import as_times, beyond_follow_up
from bayescox.errors import OptionError

if TYPE_CHECKING:
    from bayescox.classical.cox_fit import CoxFit


def combine(fit: "CoxFit", x: np.ndarray) -> np.ndarray:
    """`x @ fit.coef`, where infinite coefficients may cancel, as two levels of a factor do.

    A combination is missing if it sets one infinity against an unrelated one.
    """
    values, infinite = x @ fit.maximum.parameters, fit.maximum.unbounded != 0
    if not infinite.any():
        return values
    # The variance is vast in the directions in which the likelihood is flat, and only in those.
    part, variance = x[:, infinite], fit.model_variance[np.ix_(infinite, infinite)]
    spread = np.sum(part @ variance * part, axis=1)
    flat = spread > 1e-6 * (part**2 @ np.diag(variance))
    pulls = part * fit.maximum.unbounded[infinite] * np.sqrt(np.diag(variance))
    drift, agree = pulls.sum(axis=1), (pulls >= 0).all(axis=1) | (pulls <= 0).all(axis=1)
    # Coefficients that run off along one line keep their ratio, so opposite pulls have a winner.
    in_step = np.abs(drift**2 - spread) < 1e-3 * spread
    return np.where(flat, np.copysign(np.where(agree | in_step, np.inf, np.nan), drift), values)


def hazard_ratio(
    fit: "CoxFit", contrast: Contrast, times: Any, level: float, extrapolate: bool
) -> pd.DataFrame:
    """Wald's interval and test for each comparison, at each of `times` if there are any."""
    timed = contrast.at_times(fit.design.encoding, times)
    coef = combine(fit, timed.x) + timed.offset
    variance = np.maximum(np.sum(timed.x @ fit.variance * timed.x, axis=1), 0)
    se = np.where(np.isfinite(coef), np.sqrt(variance), np.inf)
    table = wald_table(coef, se, timed.labels, level)
    if times is not None:
        times, count = as_times(times), len(contrast.labels)
        [beyond] = beyond_follow_up(fit.design, None, times, extrapolate)
        table.loc[np.tile(beyond, count)] = np.nan
        table.insert(0, "time", np.tile(times, count))
    return table


def linear_predictor(fit: "CoxFit", newdata: Any, at: Any, time: Any) -> pd.Series:
    """Each row's log hazard ratio to the covariates `at`, offset included."""
    profiles, encoding = profiles_of(fit.design, newdata, stratified=False), fit.design.encoding
    centre, offset = reference_values(fit.design, at)
    x = profiles.x - centre if centre.any() else profiles.x
    if time is None:
        check_constant(encoding, np.ones((1, len(centre))), "time=")
    elif len(time := as_times(time, "time")) in (1, len(x)):
        x = x * time_functions(encoding, time)
    else:
        raise OptionError(f"time must be one time, or one for each of the {len(x):,} rows.")
    values = combine(fit, x) + profiles.offset - offset
    return pd.Series(values, profiles.index, name="linear_predictor")
