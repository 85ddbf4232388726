"""Survival curves standardised to one population (Makuch 1982; Gail and Byar 1986)."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescox.classical.compiled import kernel
from bayescox.classical.hazard_curve import HazardCurve
from bayescox.classical.predictions import with_limits
from bayescox.data.cohort import read_weights
from bayescox.data.columns import level_name, select_columns
from bayescox.data.design import Design, Profiles, as_frame
from bayescox.data.prediction_times import (
    as_times,
    beyond_follow_up,
    last_follow_up,
    one_given,
    survival_table,
    thin_times,
)
from bayescox.errors import OptionError, suggestion

if TYPE_CHECKING:
    from bayescox.classical.cox_fit import CoxFit

MAX_GROUPS = 20
MAX_DEFAULT_TIMES = 200


def adjusted_survival(
    fit: "CoxFit",
    by: Any,
    times: Any,
    given: Any,
    newdata: Any,
    weights: Any,
    level: float,
    interval: str,
    extrapolate: bool,
) -> pd.DataFrame:
    """The population's mean predicted survival, were everyone given each value of `by`."""
    design, settings = fit.design, covariate_settings(fit.design, by)
    frame, counts = population_rows(design, newdata, set(settings[0]), weights)
    groups = [rows_under(frame, setting) for setting in settings]
    strata = [design.strata_of(rows) for rows in groups]
    given, share, curve = one_given(given), counts / counts.sum(), fit.hazard_curve
    times, missing = times_of_means(fit, strata, times, given, extrapolate)
    with np.errstate(over="ignore", invalid="ignore"):
        parts = [_mean_survival(curve, design.profiles(g), share, given, times) for g in groups]
    mean, se = np.stack(parts, axis=1)
    mean = np.clip(mean, np.finfo(float).tiny, 1)
    estimates = with_limits(fit, -np.log(mean), se / mean, level, interval)
    estimates[:, missing] = np.nan
    return survival_table(setting_labels(settings), times, estimates, name="group")


def covariate_settings(design: Design, by: Any) -> list[dict[str, Any]]:
    """Every combination of the values that `by` lists, or that its columns have in the data."""
    known = design.formula.predictor_columns
    names = [] if by is None else list(by) if pd.api.types.is_list_like(by) else [by]
    choices = []
    for name in names:
        if name not in known:
            raise OptionError(
                f"by={name!r} is not a column of the model. {suggestion(name, known)}"
            )
        if isinstance(by, Mapping):
            values = list(by[name]) if pd.api.types.is_list_like(by[name]) else [by[name]]
        else:
            values = design.frame[name].drop_duplicates().sort_values().tolist()
        if not values or (len(values) > MAX_GROUPS and not isinstance(by, Mapping)):
            raise OptionError(
                f"{name!r} has {len(values):,} values. Choose some, as in by={{{name!r}: [...]}}."
            )
        choices.append(values)
    return [dict(zip(names, values, strict=True)) for values in itertools.product(*choices)]


def rows_under(frame: pd.DataFrame, setting: dict[str, Any]) -> pd.DataFrame:
    """The rows, with everyone given the values of `setting`."""
    frame = frame.copy(deep=False)
    # `assign` cannot take a column called "self".
    for name, value in setting.items():
        frame[name] = value
    return frame


def setting_labels(settings: list[dict[str, Any]]) -> pd.Index:
    """A name for each setting, such as "sex=2, age=70"."""
    return pd.Index(
        [", ".join(f"{k}={level_name(v)}" for k, v in one.items()) or "all" for one in settings]
    )


def population_rows(
    design: Design, newdata: Any, fixed: set[str], weights: Any
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows to average over, and their weights: for `newdata`, its column `weights`."""
    if weights is not None and (newdata is None or not isinstance(weights, str)):
        raise OptionError(
            "weights= takes the name of a column of newdata. The fitted rows keep their own."
        )
    if newdata is not None:
        table = as_frame(newdata)
        needed = [name for name in design.formula.predictor_columns if name not in fixed]
        counts = np.ones(len(table))
        if weights is not None:
            counts = read_weights(weights, design.new_rows(table, [weights]))
        return select_columns(table, needed), counts
    if not design.has_split_follow_up:
        return design.frame, design.weights
    if design.subject is None:
        raise OptionError(
            "Some rows start when others stop, so several may be one person. Fit with id=, so "
            "that each subject's first row counts. If each row is one person, any column that "
            "numbers the rows will do."
        )
    order = np.lexsort((design.stop, design.subject))
    rows = order[np.diff(design.subject[order], prepend=-1) > 0]
    return design.frame.iloc[rows], design.weights[rows]


def times_of_means(
    fit: "CoxFit", strata: list[np.ndarray], times: Any, given: float, extrapolate: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The times of mean curves over rows of these `strata`, and where each curve is missing.

    A mean is known only as long as each of its strata is followed. The default times are zero or
    `given`, and the later event times, thinned if they are many.
    """
    last = last_follow_up(fit.design)
    shortest = np.array([own[last[own].argmin()] for own in strata])
    if times is None:
        events, end = np.unique(fit.risk_data.sets.time), last[shortest].min()
        events = events[(given < events) & ((events <= end) | bool(extrapolate))]
        times = np.union1d(max(given, 0), thin_times(events, MAX_DEFAULT_TIMES))
    times = as_times(times)
    return times, beyond_follow_up(fit.design, shortest, times, extrapolate)


def _mean_survival(
    curve: HazardCurve, profiles: Profiles, weights: np.ndarray, given: float, times: np.ndarray
) -> np.ndarray:
    """The weighted mean of the profiles' curves, and its standard error by the delta method."""
    mean, variance = np.zeros((2, len(times)))
    gradient = np.zeros((len(times), len(curve.beta)))
    ends = np.append(given, np.maximum(times, given))
    columns = np.ascontiguousarray(profiles.x.T)
    for stratum, rows in pd.Series(weights).groupby(profiles.stratum).indices.items():
        low, high = np.searchsorted(curve.edges, curve.bounds[stratum : stratum + 2])
        opens, closes = curve.edges[low:high, None], curve.edges[low + 1 : high + 1, None]
        last = np.minimum(curve.passed(np.array(stratum), ends), closes)
        # What each span (axis 0) has added from `given` to each time (axis 1).
        sums = curve.sums[last - 1] * (last > opens)[..., None]
        sums = sums[:, 1:] - sums[:, :1]
        functions = curve.functions[low:high]
        members = (rows, profiles.offset[rows] - curve.shift, weights[rows])
        hazard = np.ascontiguousarray(sums[..., 0])
        total, moments = _totals(columns, curve.centre, *members, functions * curve.beta, hazard)
        pull, pull_x = moments[:, 0], moments[:, 1:]
        mean += total
        variance += np.sum(pull**2 * sums[..., 1], axis=0)
        gradient += np.einsum("sjt,sj,st->tj", pull_x, functions, hazard) @ curve.root
        gradient -= np.einsum("st,stj->tj", pull, sums[..., 3:])
    return np.stack([mean, np.sqrt(variance + np.sum(gradient**2, axis=1))])


@kernel
def _totals(
    columns: np.ndarray,
    centre: np.ndarray,
    rows: np.ndarray,
    offset: np.ndarray,
    weights: np.ndarray,
    effects: np.ndarray,
    hazard: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted sums of survival, by time, and of survival * risk * (1, x), by span and time."""
    (spans, times), p = hazard.shape, len(centre)
    total, moments = np.zeros(times), np.zeros((spans, 1 + p, times))
    x, risk, survival = np.empty(p), np.empty(spans), np.empty(times)
    for i in range(len(rows)):
        for j in range(p):
            x[j] = columns[j, rows[i]] - centre[j]
        survival[:] = 0
        for s in range(spans):
            log_risk = offset[i]
            for j in range(p):
                log_risk += x[j] * effects[s, j]
            risk[s] = own = np.exp(log_risk)
            for t in range(times):
                survival[t] -= own * hazard[s, t]
        for t in range(times):
            survival[t] = weights[i] * np.exp(survival[t])
            total[t] += survival[t]
        for s in range(spans):
            for j in range(1 + p):
                factor = risk[s] * (x[j - 1] if j else 1.0)
                for t in range(times):
                    moments[s, j, t] += factor * survival[t]
    return total, moments
