"""Predictions for individuals: curves at given times, and the times at which curves get low."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescox.bayes.integrals import Integrals, Quantity
from bayescox.bayes.predictions.answers import Answer, Form
from bayescox.bayes.predictions.histories import Histories
from bayescox.bayes.row_blocks import in_blocks
from bayescox.classical.predictions import with_covariates
from bayescox.data.design import Profiles
from bayescox.data.prediction_times import as_shares, as_times, check_prediction_size, first_entry
from bayescox.errors import check_number, listing, warn

if TYPE_CHECKING:
    from bayescox.bayes.predictions.methods import Predictions

_ROUNDING = 1e-12
_CURVES: dict[str, Quantity] = {
    "survival": lambda integrals, people, times: np.exp(-integrals.cumulative(people, times)),
    "cumulative_hazard": Integrals.cumulative,
    "restricted_mean": Integrals.area,
}
_REACHED = {"prob_reached": np.isfinite}


def curve(
    fit: "Predictions", name: str, people: Histories, times: Any, extrapolate: bool, form: Form
) -> Answer:
    """Survival, the cumulative hazard or the restricted mean, of each person at each time."""
    times = as_times(times)
    check_prediction_size(len(people), times)
    missing = people.beyond(fit.design, times, extrapolate)
    blocks = _blocks(fit, people, times, _CURVES[name], missing, form)
    return form.answer(name, {"row": people.labels, "time": times}, blocks)


def hazard(
    fit: "Predictions", people: Histories, times: Any, extrapolate: bool, form: Form
) -> Answer:
    """Each person's hazard at each time."""
    times = as_times(times)
    check_prediction_size(len(people), times)
    # A time that is past a cut by rounding alone belongs to the interval that the cut closes.
    closed = times * (1 - _ROUNDING)
    rows = people.row_at(closed)
    opens = np.maximum(people.origin[:, None], first_entry(fit.design)[people.stratum[rows]])
    if (early := times < opens).any():
        warn(
            f"The hazard is missing at {listing(times[early.any(axis=0)], limit=5)}, which is "
            f"before follow-up, or the path, starts at {opens[early].max():.10g}."
        )
    missing = early | people.beyond(fit.design, times, extrapolate)
    blocks = _blocks(fit, people, closed, _hazard, missing, form)
    return form.answer("hazard", {"row": people.labels, "time": times}, blocks)


def _hazard(integrals: Integrals, people: Histories, times: np.ndarray) -> np.ndarray:
    at = people.row_at(times).ravel()
    rows = Profiles(pd.Index(at), people.x[at], people.offset[at], people.stratum[at])
    log_hazard = integrals.log_hazard(rows, np.tile(times, len(people)))
    with np.errstate(over="ignore"):
        return np.exp(log_hazard).reshape(len(people), len(times), -1)


def _blocks(
    fit: "Predictions",
    people: Histories,
    points: np.ndarray,
    quantity: Quantity,
    missing: np.ndarray,
    form: Form,
) -> Iterator[np.ndarray]:
    for part, values in _evaluate(fit, people, points, quantity, form):
        values[missing[part]] = np.nan
        yield values


def _evaluate(
    fit: "Predictions", people: Histories, points: np.ndarray, quantity: Quantity, form: Form
) -> Iterator[tuple[slice, np.ndarray]]:
    """Some of the people at a time, with their quantity: people by points by draws."""
    hazards = fit.hazards if form.as_draws else fit.hazards.for_rows(len(people))
    integrals = Integrals(hazards, first_entry(fit.design), people.stratum)
    longest = int(np.diff(people.bounds).max())
    for part in in_blocks(len(people), max(len(points), longest) * len(hazards)):
        yield part, quantity(integrals, people.part(part), points)


def quantile_times(
    fit: "Predictions", people: Histories, quantiles: Any, extrapolate: bool, form: Form
) -> Answer:
    """The time by which each share of people like each of these has had the event."""
    shares = as_shares(quantiles)
    check_prediction_size(len(people), shares)
    blocks = _crossings(fit, people, shares, np.zeros(len(people)), extrapolate, form)
    found = form.answer("time", {"row": people.labels, "quantile": shares}, blocks, _REACHED)
    return found if form.as_draws else _finite(found, "time")


def time_left(
    fit: "Predictions",
    name: str,
    people: Histories,
    quantile: Any,
    origin: np.ndarray,
    extrapolate: bool,
    form: Form,
    newdata: Any,
) -> Answer:
    """One quantile, counted from each person's `origin`, in a table indexed as the people are."""
    share = np.array([check_number("quantile", quantile, above=0, below=1)])
    blocks = (block[:, 0] for block in _crossings(fit, people, share, origin, extrapolate, form))
    found = form.answer(name, {"row": people.labels}, blocks, _REACHED)
    if form.as_draws:
        return found
    table = _finite(found, name).drop(columns="row").set_axis(people.labels)
    # Along a path the covariates have no one value.
    return with_covariates(table, fit.design, newdata) if people.end is None else table


def _crossings(
    fit: "Predictions",
    people: Histories,
    shares: np.ndarray,
    origin: np.ndarray,
    extrapolate: bool,
    form: Form,
) -> Iterator[np.ndarray]:
    """Blocks of people by shares by draws; infinite in a draw that does not get that low."""
    horizon = np.full(len(people), np.inf) if extrapolate else people.horizon(fit.design)
    for part, times in _evaluate(fit, people, -np.log1p(-shares), Integrals.time_to, form):
        times[times > horizon[part, None, None]] = np.inf
        times -= origin[part, None, None]
        yield times


def _finite(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """What is not reached is missing, as it is in the classical tables."""
    return table.replace(dict.fromkeys([name, "lower", "upper"], np.inf), np.nan)
