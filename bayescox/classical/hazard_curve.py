"""The cumulative hazard that a Cox fit gives any covariates, and when it reaches a value.

Its variance adds that of the baseline's increments to that of the coefficients (Tsiatis 1981).
"""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescox.classical.compiled import kernel, subroutine
from bayescox.classical.episodes import centred_rows
from bayescox.data.design import Profiles
from bayescox.data.outcome import TIME_TOLERANCE
from bayescox.errors import DataError

if TYPE_CHECKING:
    from bayescox.classical.cox_fit import CoxFit

# An error this many times the hazard can only come from a coefficient that is infinite.
UNINFORMATIVE = 100
_LOST = 1e-10

type _Curve = tuple[np.ndarray, ...]
type _Workings = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class HazardCurve:
    """A fit's hazard increments, summed so that any profile's cumulative hazard is quick to find.

    Event times are numbered as in the fit's risk sets. A *span*, `edges[s] <= e < edges[s + 1]`,
    is a stretch of one stratum over which the functions of time stay at `functions[s]`.

    `sums` runs from the start of each span. Its columns are the hazard of a profile at the fit's
    centre with offset `shift`; that hazard's variance; the length of its slope; and the slope,
    minus its derivative in the coefficients, times `root`, a square root of their covariance.
    """

    def __init__(self, fit: "CoxFit") -> None:
        sets, encoding = fit.risk_data.sets, fit.design.encoding
        self.time, self.centre, self.beta = sets.time, fit.risk_data.centre, fit.maximum.parameters
        self.root, self._unbounded = _square_root(fit.variance), bool(fit.maximum.unbounded.any())
        self.bounds = np.searchsorted(sets.stratum, np.arange(len(fit.design.strata) + 1))
        # Complex numbers sort by real and then by imaginary part.
        self._keys = sets.stratum + 1j * sets.time
        self.edges = np.union1d(fit.risk_data.edges, self.bounds)
        with np.errstate(all="ignore"):
            self.shift, increments = _increments(fit, self.root)
        while True:
            self._span = np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))
            self.sums = replace(sets, stratum=self._span).running(increments)
            # A difference of sums would lose an increment so small, so a new span starts there.
            lost = np.flatnonzero(increments[:, 1] < _LOST * self.sums[:, 1])
            if not len(lost) or not np.isfinite(self.sums).all():
                break
            firsts = np.unique(self._span[lost], return_index=True)[1]
            self.edges = np.union1d(self.edges, lost[firsts])
        self.functions = encoding.time_functions(sets.time[self.edges[:-1]])
        if not (np.isfinite(self.sums[self.edges[1:] - 1]).all() and increments[:, 1].all()):
            raise DataError(
                "The baseline hazard overflows: the covariates all but fix the order of events, "
                "so this fit cannot predict. Use fewer terms, or bc.fit for a finite posterior."
            )

    def passed(self, stratum: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The number of the first event time after each of `times` in its stratum."""
        return np.searchsorted(self._keys, stratum + 1j * times * (1 + TIME_TOLERANCE), "right")

    def passed_by_row(self, stratum: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The same for every row's stratum (rows) at every time (columns)."""
        codes, strata = pd.factorize(stratum)
        return self.passed(strata[:, None], times)[codes]

    def cumulative(self, profiles: Profiles, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The hazard over the event times `first[i] <= e < last[i, k]`; `last` rises along a row.

        Returns that and its standard error, stacked.
        """
        result, last = np.empty((2, *last.shape)), np.ascontiguousarray(last)
        _accumulate(
            result, *self._workings(profiles, first, np.arange(len(first))), last, self._curve
        )
        return result

    def reaching(
        self, profiles: Profiles, first: np.ndarray, target: float, z: float
    ) -> np.ndarray:
        """When the hazard from the event time `first[i]` on gets to `target`; missing if never.

        The columns are for the hazard itself, and for it plus and less `z` standard errors.
        """
        # Rows of like risk search the same few event times, which then stay in the cache.
        order = np.lexsort((np.einsum("ij,j->i", profiles.x, self.beta), profiles.stratum))
        end = self.bounds[profiles.stratum[order] + 1, None]
        found, aim = np.repeat(end, 3, axis=1), (target, np.array([0, z, -z]), self._unbounded)
        _search(found, *self._workings(profiles, first, order), *aim, self._curve)
        times = np.empty(found.shape)
        times[order] = np.where(found < end, self.time.take(found, mode="clip"), np.nan)
        return times

    @property
    def _curve(self) -> _Curve:
        return self.beta, self.root, self.functions, self.edges, self._span, self.sums

    def _workings(self, profiles: Profiles, first: np.ndarray, order: np.ndarray) -> _Workings:
        """Room for a kernel's states, and the profiles as it takes them, in this order."""
        states, x = np.empty((3, 2 + len(self.beta))), centred_rows(profiles.x, self.centre, order)
        return states, x, profiles.offset[order] - self.shift, first[order]


def _increments(fit: "CoxFit", root: np.ndarray) -> tuple[float, np.ndarray]:
    """The `shift` of a `HazardCurve`, and what each event time adds to its `sums`."""
    increments, low = np.empty((len(fit.risk_data.sets.time), 3 + len(root))), 0
    for block in fit.moments():
        if low == 0:
            shift = block.shift
        scale, here = np.exp(shift - block.shift), increments[low : low + len(block.total)]
        slope = block.hazard_slope @ (scale * root)
        here[:, 0], here[:, 1] = scale * block.hazard, scale**2 * block.hazard_variance
        here[:, 2], here[:, 3:] = np.sqrt(np.einsum("ij,ij->i", slope, slope)), slope
        low += len(here)
    return shift, increments


def _square_root(variance: np.ndarray) -> np.ndarray:
    """A matrix with `root @ root.T == variance`, even for a singular sandwich."""
    unit = np.sqrt(np.maximum(np.diag(variance), 1e-300))
    values, vectors = np.linalg.eigh(variance / np.outer(unit, unit))
    return np.ascontiguousarray(unit[:, None] * vectors * np.sqrt(np.maximum(values, 0)))


@subroutine
def _enter(rotated: np.ndarray, x: np.ndarray, offset: float, span: int, curve: _Curve) -> float:
    """A profile's risk in a span. `rotated` is set to its covariates there times `root`."""
    beta, root, functions = curve[0], curve[1], curve[2]
    for m in range(len(x)):
        rotated[m] = 0.0
    for j in range(len(x)):
        value = x[j] * functions[span, j]
        offset += value * beta[j]
        for m in range(len(x)):
            rotated[m] += value * root[j, m]
    return math.exp(offset)


@subroutine
def _advance(
    new: np.ndarray,
    old: np.ndarray,
    risk: float,
    rotated: np.ndarray,
    sums: np.ndarray,
    before: int,
    through: int,
) -> float:
    """Add the event times `before < e <= through` of one span, and return the standard error.

    A state holds the hazard, its variance given the coefficients, and its gradient times `root`.
    `before` is -1 at the start of a span.
    """
    earlier = before >= 0
    gained = sums[through, 0] - earlier * sums[before, 0]
    new[0] = old[0] + risk * gained
    new[1] = total = old[1] + risk * (sums[through, 1] - earlier * sums[before, 1]) * risk
    for j in range(len(rotated)):
        slope = sums[through, 3 + j] - earlier * sums[before, 3 + j]
        new[2 + j] = old[2 + j] + risk * (rotated[j] * gained - slope)
        total += new[2 + j] * new[2 + j]
    return math.sqrt(total)


@kernel
def _accumulate(
    result: np.ndarray,
    states: np.ndarray,
    x: np.ndarray,
    offset: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    curve: _Curve,
) -> None:
    edges, span, sums = curve[3], curve[4], curve[5]
    state, rotated = states[0], states[1, 2:]
    for i in range(len(x)):
        e, current, risk, se = first[i], -1, 0.0, 0.0
        for j in range(len(state)):
            state[j] = 0.0
        for k in range(last.shape[1]):
            while e < last[i, k]:
                if span[e] != current:
                    current, risk = span[e], _enter(rotated, x[i], offset[i], span[e], curve)
                before, end = (
                    e - 1 if e > edges[current] else -1,
                    min(last[i, k], edges[current + 1]),
                )
                se, e = _advance(state, state, risk, rotated, sums, before, end - 1), end
            result[0, i, k], result[1, i, k] = state[0], se


@kernel
def _search(
    found: np.ndarray,
    states: np.ndarray,
    x: np.ndarray,
    offset: np.ndarray,
    first: np.ndarray,
    target: float,
    reaches: np.ndarray,
    unbounded: bool,
    curve: _Curve,
) -> None:
    """Lower `found[i, k]` to where the hazard plus `reaches[k]` errors first gets to `target`.

    That can fall as well as rise. But it never gains more than a bound which only rises, so
    bisection on the bound gives the next event time that is worth a look.
    """
    edges, span, sums = curve[3], curve[4], curve[5]
    state, there, rotated = states[0], states[1], states[2, 2:]
    for i in range(len(x)):
        e = first[i]
        for j in range(len(state)):
            state[j] = 0.0
        while e < max(found[i, 0], found[i, 1], found[i, 2]):
            risk, length = _enter(rotated, x[i], offset[i], span[e], curve), 0.0
            for j in range(len(rotated)):
                length += rotated[j] * rotated[j]
            before, end = e - 1 if e > edges[span[e]] else -1, edges[span[e] + 1]
            for k in range(len(reaches)):
                here, z = e, abs(reaches[k])
                while here < min(end, found[i, k]):
                    se = _advance(there, state, risk, rotated, sums, before, here)
                    gap = target - there[0] - (reaches[k] * se if z else 0.0)
                    # Where an infinite coefficient matters, the band runs from 0 to 1.
                    stepwise = unbounded and reaches[k] > 0
                    vague = stepwise and not se / UNINFORMATIVE <= there[0]
                    if gap <= 0 or vague or (reaches[k] > 0 and math.isnan(gap)):
                        found[i, k] = here
                        break
                    low, high = here + 1, here + 1 if stepwise else end
                    while low < high:
                        middle = (low + high) // 2
                        hazard = risk * (sums[middle, 0] - sums[here, 0])
                        moved = hazard * math.sqrt(length) + risk * (
                            sums[middle, 2] - sums[here, 2]
                        )
                        variance = there[1] + risk * (sums[middle, 1] - sums[here, 1]) * risk
                        moved += math.sqrt(variance) - math.sqrt(there[1])
                        if hazard + z * moved < gap * (1 - 1e-9):
                            low = middle + 1
                        else:
                            high = middle
                    here = low
            _advance(state, state, risk, rotated, sums, before, end - 1)
            e = end
