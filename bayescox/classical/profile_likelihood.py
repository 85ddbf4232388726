"""Intervals that invert the likelihood-ratio test (Venzon and Moolgavkar 1988)."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescox.classical import ties
from bayescox.classical.inference import normal_quantile
from bayescox.classical.newton import Evaluation, inverse, maximise
from bayescox.classical.searches import MAX_PASSES, TOGETHER, Searches
from bayescox.errors import DataError, OptionError, check_choice, listing, warn

if TYPE_CHECKING:
    from bayescox.classical.cox_fit import CoxFit

# In standard errors. What is left after such a step is a small part of it.
_CONVERGED = 1e-5
# If any estimate is infinite, so is an end whose hazard ratio per SD is beyond exp(_FARTHEST).
_FARTHEST = 64
# In log likelihood: how far from the floor, and from the best for the others, an end may be.
_SLACK = 1e-5
_OVERFLOW = (
    "The profile likelihood overflows: the covariates all but fix the order of events. bc.fit "
    "gives a finite posterior."
)


def profile_intervals(fit: "CoxFit", coefficients: Any, level: float) -> pd.DataFrame:
    """Each hazard ratio with the values that a likelihood-ratio test would not reject."""
    if fit.robust:
        raise OptionError(
            "Profile-likelihood intervals rest on the model's own variance, but this fit has "
            "robust errors. Use summary(), or fit with robust=False."
        )
    names = fit.design.names
    if coefficients is None:
        coefficients = names
    chosen = list(coefficients) if pd.api.types.is_list_like(coefficients) else [coefficients]
    for name in chosen:
        check_choice("coefficients", name, names)
    places, floor = names.get_indexer(chosen), fit.loglik - normal_quantile(level) ** 2 / 2
    each, sides = np.repeat(places, 2), np.tile([-1, 1], len(places))
    ends = np.full(len(each), np.nan)
    with np.errstate(all="ignore"):
        for low in range(0, 0 if fit.maximum.unbounded.any() else len(each), TOGETHER):
            part = slice(low, low + TOGETHER)
            ends[part] = _quadratic_ends(fit, each[part], sides[part], floor)
        for k in np.flatnonzero(np.isnan(ends)):
            with suppress(DataError):
                ends[k] = ProfileSearch(fit, each[k], floor).end(sides[k])
    if len(lost := names[each[np.isnan(ends)]].unique()):
        warn(f"An end of the interval is missing for {listing(lost)}. {_OVERFLOW}")
    coef = fit.maximum.estimate[places]
    with np.errstate(over="ignore"):
        values = np.column_stack([coef, np.exp(coef), np.exp(ends).reshape(-1, 2)])
    return pd.DataFrame(values, names[places], ["coef", "hr", "lower", "upper"])


def _quadratic_ends(
    fit: "CoxFit", places: np.ndarray, sides: np.ndarray, floor: float
) -> np.ndarray:
    """Move all coefficients at once, to where the local quadratic meets the floor.

    There is one search for each place and side. Its end is missing if it does not settle.
    """
    best, count = fit.maximum, len(places)
    start = (best.parameters, fit.loglik, best.at.score, fit.model_variance)
    searches = Searches(
        partial(ties.slopes, fit.risk_data, fit.ties), *(np.array([part] * count) for part in start)
    )
    ends, going, own = np.full(count, np.nan), np.ones(count, bool), (np.arange(count), places)
    for _ in range(MAX_PASSES):
        climb, score, along = searches.climb, searches.score, searches.variance[own]
        height = searches.loglik + np.sum(score * climb, axis=1) / 2 - floor
        step = climb + along * (sides * np.sqrt(2 * height / along[own]))[:, None]
        # A wild step can shrink `variance` to nothing, so short steps alone prove nothing.
        others = np.where(np.arange(score.shape[1]) == places[:, None], 0, score)
        length = np.sum(step @ best.at.information * step + others @ fit.model_variance * others, 1)
        length += (searches.loglik - floor) ** 2
        ends = np.where(going & (length < _CONVERGED**2), (searches.points + step)[own], ends)
        going &= np.isfinite(length) & np.isnan(ends)
        if not going.any():
            break
        searches.move(step, going)
    return ends


@dataclass(frozen=True)
class ProfileSearch:
    """For the values of one coefficient at which the best log likelihood falls to `floor`."""

    fit: "CoxFit"
    place: int
    floor: float

    def likelihood(self, beta: np.ndarray) -> Evaluation:
        return ties.evaluate(self.fit.risk_data, self.fit.ties, beta)

    def end(self, side: int) -> float:
        """By bracketing, which is safe on a likelihood far from quadratic, or flat on one side."""
        from scipy import optimize

        if self.fit.maximum.unbounded[self.place] == side:
            return side * np.inf
        height, unit = self.height, 1 / self.fit.spread[self.place]
        inside = self.fit.maximum.parameters[self.place]
        # Zero is always safe to evaluate, and an infinite estimate is a long way from its end.
        if side * inside < 0 and height(0.0) < 0:
            step = unit / 4
            outside = 0.0
            while step < abs(inside) and height(-side * step) < 0:
                outside, step = -side * step, 2 * step
            inside = -side * min(step, abs(inside))
        else:
            inside, step = (0.0 if side * inside < 0 else inside), unit / 4
            while height(outside := inside + side * step) >= 0:
                if step > _FARTHEST * unit and self.fit.maximum.unbounded.any():
                    return side * np.inf
                inside, step = outside, 2 * step
        if height(inside) < 0:
            raise DataError(_OVERFLOW)
        end = float(optimize.brentq(height, inside, outside, xtol=1e-10 * unit))
        # A climb that overflow cut short is too low, and would make the interval too narrow.
        at = self._best(end)
        if not abs(at.loglik - self.floor) + at.score @ inverse(at.information) @ at.score < _SLACK:
            raise DataError(_OVERFLOW)
        return end

    def height(self, value: float) -> float:
        """The best log likelihood with this coefficient held at `value`, less the floor."""
        return self._best(value).loglik - self.floor

    def _best(self, value: float) -> Evaluation:
        spread = self.fit.spread
        free = np.arange(len(spread)) != self.place

        def held(others: np.ndarray) -> Evaluation:
            at = self.likelihood(np.insert(others, self.place, value))
            return Evaluation(at.loglik, at.score[free], at.information[np.ix_(free, free)])

        # From zero, one outlier can swamp every risk set and leave Newton's method no curvature.
        starts, best = [np.zeros(len(spread) - 1)], self.fit.maximum
        if best.unbounded.any():
            starts.append(best.parameters[free])
        else:
            along, shift = self.fit.model_variance[self.place], value - best.parameters[self.place]
            starts.append((best.parameters + along * shift / along[self.place])[free])
        tried = [(start, at) for start in starts if (at := held(start)).is_finite]
        if not tried:
            raise DataError(_OVERFLOW)
        start, at = max(tried, key=lambda pair: pair[1].loglik)
        return maximise(held, start, spread[free], at).at
