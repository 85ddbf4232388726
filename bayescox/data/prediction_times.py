"""The times that a prediction asks for, checked against the follow-up behind the fit."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bayescox.data.cohort import Cohort
from bayescox.data.outcome import TIME_TOLERANCE
from bayescox.errors import OptionError, listing, warn

MAX_PREDICTIONS = 200_000_000
# Before every event, even one at time 0.
ORIGIN = -1.0


def as_times(times: Any, option: str = "times") -> np.ndarray:
    """One time or several as an array, in the order given."""
    try:
        found = np.atleast_1d(np.asarray(times))
        values = found.astype(float) if found.dtype.kind in "iufO" else None
    except (TypeError, ValueError):
        values = None
    if times is None or values is None or values.ndim != 1 or len(values) == 0:
        raise OptionError(
            f"{option} must be a number or a list of numbers, in the unit of the fit's times."
        )
    if (faulty := ~(np.isfinite(values) & (values >= 0))).any():
        raise OptionError(
            f"{option} must be finite and not negative, but has {listing(values[faulty])}."
        )
    return values


def as_shares(quantiles: Any) -> np.ndarray:
    """One quantile or several as an array, in the order given."""
    with suppress(OptionError):
        shares = as_times(quantiles)
        if ((shares > 0) & (shares < 1)).all():
            return shares
    raise OptionError(f"quantiles must be between 0 and 1, such as 0.5, not {quantiles!r}.")


def as_given(given: Any, rows: int) -> np.ndarray:
    """For each row, the time that it is known to have survived, or `ORIGIN` for None."""
    values = np.array([ORIGIN]) if given is None else as_times(given, "given")
    if len(values) not in (1, rows):
        raise OptionError(
            f"given must be one time, or one for each of the {rows:,} rows, not {len(values):,}."
        )
    return np.broadcast_to(values, rows)


def one_given(given: Any) -> float:
    """The time that a whole group is known to have survived, or `ORIGIN` for None."""
    values = [ORIGIN] if given is None else as_times(given, "given")
    if len(values) != 1:
        raise OptionError(f"given must be one time for the whole curve, not {len(values):,}.")
    return float(values[0])


def thin_times(times: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the sorted `times`, evenly spaced in rank from the first to the last."""
    return times[np.linspace(0, len(times) - 1, min(len(times), most)).round().astype(int)]


def check_prediction_size(rows: int, times: np.ndarray) -> None:
    """Refuse a table of predictions that would not fit in memory."""
    if rows * len(times) > MAX_PREDICTIONS:
        raise OptionError(
            f"{rows:,} rows at {len(times):,} times is over the limit of {MAX_PREDICTIONS:,} "
            "predictions. Ask for fewer times, or for the rows in parts."
        )


def first_entry(cohort: Cohort) -> np.ndarray:
    """When each stratum comes under observation; minus infinity without delayed entry."""
    first = np.full(len(cohort.strata), np.inf)
    np.minimum.at(first, cohort.stratum, -np.inf if cohort.start is None else cohort.start)
    return first


def last_follow_up(cohort: Cohort) -> np.ndarray:
    """The last time at which anyone is at risk, in each stratum."""
    last = np.zeros(len(cohort.strata))
    np.maximum.at(last, cohort.stratum, cohort.stop)
    return last


def beyond_follow_up(
    cohort: Cohort, stratum: np.ndarray | None, times: np.ndarray, extrapolate: bool
) -> np.ndarray:
    """Which predictions to leave missing, by row and time, with a warning if there are any.

    `stratum` holds each row's stratum. None stands for one row that any stratum may inform.
    """
    last = last_follow_up(cohort)
    last = last.max(keepdims=True) if stratum is None else last[stratum]
    beyond = (times > last[:, None] * (1 + TIME_TOLERANCE)) & (not extrapolate)
    if beyond.any():
        row = np.argmin(last)
        where = ""
        if stratum is not None and cohort.formula.strata:
            where = f" in stratum {cohort.strata[stratum[row]]!r}"
        warn(
            f"Follow-up{where} ends at {last[row]:.10g}, so the result is missing at "
            f"{listing(times[beyond[row]], limit=5)}. Pass extrapolate=True to go beyond the data."
        )
    return beyond


def survival_table(
    rows: pd.Index, times: np.ndarray, estimates: np.ndarray, name: str = "row"
) -> pd.DataFrame:
    """`row time survival lower upper`, from the last three stacked as rows by times."""
    keys = {name: rows.to_flat_index().repeat(len(times)), "time": np.tile(times, len(rows))}
    values = zip(("survival", "lower", "upper"), estimates, strict=True)
    return pd.DataFrame(keys | {column: part.ravel() for column, part in values}, copy=False)
