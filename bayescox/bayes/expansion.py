"""Keeping most rows out of the sampler on large data.

Rows enter the likelihood only through each cell's risk-weighted time at risk. Over the narrow
posterior of a large data set its log is almost a low polynomial in the coefficients, which costs
nothing per row. Rows that would bend it stay exact, and every fit checks the result.
"""

import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from bayescox.bayes import kernels
from bayescox.bayes.exposure import Exposure
from bayescox.bayes.hazards import Hazards
from bayescox.bayes.likelihood import Likelihood, RiskTotals
from bayescox.classical.sums import gram

_FEWEST_ROWS = 1_000
_FEWEST_EXACT = 100
_OUTLYING = 4
_TOLERATED_BEND = 0.005
_BLOCKS = 8
_MOST_SKEW_TERMS = 4_000_000
_ROWS_AT_ONCE = 2_048


class Expansion(NamedTuple):
    """Some rows' risk in each cell, as `size * exp(mean @ d + d @ variance @ d / 2)`.

    `d` is the coefficients `constant` and then the period's effects, less the period's `origin`.
    A stratum has one `variance` for each block of intervals; block b starts at `opens[b]`, and
    lies within a period. The third-order term of period m's expected events is the sum of `skew[m]`
    times every `d[i] * d[j] * d[k]` with i >= j >= k, or `skew` is empty. Without it, a category
    needs thousands of events.
    """

    constant: np.ndarray
    origin: np.ndarray
    opens: np.ndarray
    size: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    skew: np.ndarray

    @classmethod
    def empty(cls) -> "Expansion":
        size, mean, variance = (np.zeros((0,) * rank) for rank in (2, 3, 4))
        return cls(np.zeros(0, np.int32), size, np.zeros(1, np.int32), size, mean, variance, size)

    @classmethod
    def of(
        cls, likelihood: Likelihood, slopes: np.ndarray, rows: np.ndarray, skewed: bool
    ) -> "Expansion":
        """The expansion about `slopes` of the marked rows."""
        hazard = RiskTotals(likelihood, slopes).rough_hazard
        left_out = replace(likelihood, offset=np.where(rows, likelihood.offset, -np.inf))
        totals = RiskTotals(left_out, slopes)
        constant = np.flatnonzero(~likelihood.varying.owns).astype(np.int32)
        of_x, of_z = totals.means()
        mean = np.concatenate([of_x[:, :, constant], of_z], axis=2)
        size, period = totals.at_risk * totals.occupied, likelihood.grid.period

        stratum = likelihood.exposure.spans[:, 0]
        order = np.argsort(stratum, kind="stable") if len(size) > 1 else slice(None)
        edges = np.searchsorted(stratum[order], np.arange(len(size) + 1))
        columns = np.vstack([likelihood.x[constant][:, order], likelihood.z[order].T])
        opens, c = _block_edges(likelihood), len(columns)
        variance = np.zeros((len(opens) - 1, len(size), c, c))
        skew = np.zeros((len(totals.effects) * skewed, c, c, c))
        in_period = np.zeros(len(stratum))
        for b, (low, high) in enumerate(itertools.pairwise(opens)):
            in_block = np.zeros_like(hazard)
            in_block[:, low:high] = hazard[:, low:high]
            by_row, by_cell = totals.expected(in_block)[order], (hazard * size)[:, low:high]
            centres = mean[:, low:high]
            for s, own in enumerate(itertools.starmap(slice, itertools.pairwise(edges))):
                if (expected := by_cell[s].sum()) > 0:
                    spread = gram(columns[:, own].T, by_row[own]) - gram(centres[s], by_cell[s])
                    variance[b, s] = spread / expected
            if skewed:
                # What the size, mean and variance already give is taken from the third moment.
                moved = np.einsum("sk,skj->js", by_cell, centres)
                skew[period[low]] -= 3 * np.tensordot(moved, variance[b], axes=1)
                skew[period[low]] -= _third_moment(centres.reshape(-1, c).T, by_cell.ravel())
                in_period += by_row
                if high == len(period) or period[high] != period[low]:
                    skew[period[low]] += _third_moment(columns, in_period)
                    in_period[:] = 0
        origin = np.hstack([np.tile(slopes[constant], (len(totals.effects), 1)), totals.effects])
        return cls(constant, origin, opens, size, mean, variance, _taylor_terms(skew))


def _block_edges(likelihood: Likelihood) -> np.ndarray:
    """Risk sets change slowly, so a few variances serve a stratum; fewer if strata are many."""
    strata, intervals = likelihood.events.shape
    even = np.linspace(0, intervals, np.clip(400 // strata, 2, _BLOCKS) + 1).astype(np.int32)
    periods = np.flatnonzero(np.diff(likelihood.grid.period, prepend=-1, append=-1))
    return (periods if len(periods) > len(even) else np.union1d(even, periods)).astype(np.int32)


def _third_moment(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sum over rows of the product of every three columns."""
    c, used = len(columns), np.flatnonzero(weights)
    moment = np.zeros((c, c, c))
    for start in range(0, len(used), _ROWS_AT_ONCE):
        rows = used[start : start + _ROWS_AT_ONCE]
        block = columns.take(rows, axis=1)
        for j, weighted in enumerate(block * weights[rows]):
            moment[j, j:, j:] += (block[j:] * weighted) @ block[j:].T
    return moment[tuple(np.sort(np.indices(moment.shape), axis=0))]


def _taylor_terms(third: np.ndarray) -> np.ndarray:
    """The coefficients in `third[m] @ d @ d @ d / 6`, which is symmetric in its last two axes."""
    if len(third) == 0:
        return np.zeros((0, 0))
    below = np.tri(third.shape[1], dtype=bool)
    i, j, k = np.nonzero(below[:, :, None] & below)
    symmetric = (third[:, i, j, k] + third[:, j, k, i] + third[:, k, i, j]) / 3
    return np.ascontiguousarray(symmetric / special.factorial(1 + (i == j) + (j == k)))


@dataclass(frozen=True, eq=False)
class SampledRows:
    """The rows that the sampler sees, and the expansion that stands for the rest."""

    x: np.ndarray
    z: np.ndarray
    offset: np.ndarray
    exposure: Exposure
    rest: Expansion

    @classmethod
    def all(cls, likelihood: Likelihood) -> "SampledRows":
        return cls(
            likelihood.x, likelihood.z, likelihood.offset, likelihood.exposure, Expansion.empty()
        )

    @classmethod
    def some(
        cls, likelihood: Likelihood, slopes: np.ndarray, exact: np.ndarray, skewed: bool
    ) -> "SampledRows":
        others = np.ones(len(likelihood.offset), dtype=bool)
        others[exact] = False
        return cls(
            np.ascontiguousarray(likelihood.x[:, exact]),
            likelihood.z[exact],
            likelihood.offset[exact],
            likelihood.exposure.take(exact),
            Expansion.of(likelihood, slopes, others, skewed),
        )

    def __len__(self) -> int:
        return len(self.offset)

    def as_data(self) -> dict[str, np.ndarray]:
        """Their values under the names that the model uses."""
        rest = {f"rest_{name}": value for name, value in self.rest._asdict().items()}
        return {"x": self.x, "z": self.z, "offset": self.offset, **self.exposure._asdict(), **rest}

    def log_likelihood(self, likelihood: Likelihood, draws: Hazards) -> np.ndarray:
        """The log likelihood of each draw, as the sampler finds it from these rows."""
        data = (self.offset, likelihood.events, likelihood.z_over_events, self.x, self.z)
        return np.array(
            [
                kernels.log_likelihood(*draw, *data, *self.exposure, *self.rest)[0]
                for draw in zip(draws.beta, draws.baseline, draws.effects, strict=True)
            ]
        )


def _columns(likelihood: Likelihood) -> int:
    return int((~likelihood.varying.owns).sum()) + likelihood.z.shape[1]


def skew_terms(likelihood: Likelihood) -> float:
    """How many third moments an expansion's `skew` needs, or infinity if too many to hold."""
    terms = len(likelihood.z_over_events) * _columns(likelihood) ** 3
    return terms if terms <= _MOST_SKEW_TERMS else np.inf


def is_worth_expanding(likelihood: Likelihood, exact: int, skewed: bool) -> bool:
    """Whether the sampler would do at most half the work with only `exact` rows exact."""
    periods, n, columns = (
        len(likelihood.z_over_events),
        len(likelihood.offset),
        _columns(likelihood),
    )
    per_row = 2 * columns + 60 * (1 + periods / 2)
    variances = len(likelihood.events) * (len(_block_edges(likelihood)) - 1)
    expanded = (
        exact * per_row + likelihood.events.size * (2 * columns + 60) + variances * columns**2
    )
    expanded += skew_terms(likelihood) / 4 if skewed else 0
    return bool(columns and n * (1 + periods) >= 2 * _FEWEST_ROWS and 2 * expanded <= n * per_row)


def rank_rows(
    likelihood: Likelihood, slopes: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, int]:
    """The rows in order of how much they would bend the expansion, and how many to keep exact.

    `covariance` is the posterior covariance of the slopes. A row bends it by its expected events
    times the remainder of exp's series at one posterior SD of its log risk.
    """
    p, (periods, q) = len(likelihood.x), likelihood.z_over_events.shape
    variance = np.einsum("ji,ji->i", covariance[:p, :p] @ likelihood.x, likelihood.x)
    if q:
        of_effects = np.einsum("mamb->ab", covariance[p:, p:].reshape(periods, q, periods, q))
        variance += np.einsum("ij,ij->i", likelihood.z @ (of_effects / periods), likelihood.z)
    sd = np.sqrt(np.clip(variance, 0, 100))
    totals = RiskTotals(likelihood, slopes)
    bend = totals.expected(totals.rough_hazard) * (np.expm1(sd) - sd - sd**2 / 2)
    order = np.argsort(-bend)
    # Among ordinary rows the bends have both signs and largely cancel; among outliers they do not.
    outlying = (bend * (variance > _OUTLYING * np.median(variance)))[order]
    remaining = np.cumsum(outlying[::-1])[::-1]
    return order, max(int((remaining > _TOLERATED_BEND).sum()), _FEWEST_EXACT)
