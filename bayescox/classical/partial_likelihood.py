"""Cox's partial likelihood with Efron's or Breslow's treatment of ties.

Efron (1977) gives a time with d events d denominators. The k-th is the risk set's total less
the fraction k / d of the total over those events. Breslow (1974) takes every fraction as 0.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescox.classical.compiled import kernel
from bayescox.classical.episodes import Episodes
from bayescox.classical.newton import Evaluation
from bayescox.classical.sums import gram, weighted_sum

# In logs. A running sum over risks that differ by more cancels, and then underflows.
_RANGE = 32
_MOST_RANGES = 32


@dataclass(frozen=True, eq=False)
class CoxEvaluation(Evaluation):
    """An evaluation that keeps a by-product: each member's expected number of events."""

    expected: np.ndarray


class RiskMoments:
    """The risk sets' totals and means at one value of the coefficients.

    `risk` is each member's `exp(x @ beta + offset - shift)`, and `hazard` is the baseline
    hazard's increment at each time for a member whose `risk` is 1.
    """

    def __init__(self, episodes: Episodes, beta: np.ndarray, efron: bool) -> None:
        self.episodes, self.sets = episodes, episodes.sets
        sets = self.sets
        self.log_risk = np.einsum("ij,j->i", episodes.x, beta)
        self.log_risk += episodes.offset
        self.shift = self.log_risk.max()
        self.log_risk -= self.shift
        self.risk = np.exp(self.log_risk)
        self._weighted_risk = sets.weights * self.risk
        self.total = self._totals()

        # The corrections for ties are kept only for the times that have any.
        self._tied = tied = sets.ties if efron else np.arange(0)
        sums = np.zeros((6, len(tied)))
        if len(tied):
            share = sets.at_tie(sets.weights, self.risk) / self.total[tied]
            _add_efron_means(sums, share, sets.deaths[tied])
            sums *= sets.weighted_deaths[tied]
        self._log_correction = sums[0].sum()
        # With f the fraction and u = 1 - f * share: the sums of 1/u, f/u, 1/u^2, f/u^2, f^2/u^2.
        self._a0, self._b0 = sets.weighted_deaths.copy(), sets.weighted_deaths.copy()
        self._a0[tied], self._a1, self._b0[tied], self._b1, self._b2 = sums[1:]
        self.hazard = self._a0 / self.total

    @property
    def in_range(self) -> np.ndarray:
        """The times whose totals are near enough to the largest to be accurate."""
        return self.total > math.exp(-_RANGE) * self.total.max()

    def _totals(self) -> np.ndarray:
        return self.sets.at_risk(self.sets.weights, self.risk)

    @cached_property
    def _mean(self) -> np.ndarray:
        sums = self.sets.at_risk(self._weighted_risk, self.episodes.x)
        sums /= self.total[:, None]
        return sums

    @cached_property
    def _tied_mean(self) -> np.ndarray:
        """Risk-weighted sums over the events at each tied time, over the risk set's total."""
        x, tied = self.episodes.x, self._tied
        if len(tied) == 0:
            return x[:0]
        return self.sets.at_tie(self._weighted_risk, x) / self.total[tied, None]

    def _blend(self, of_all: np.ndarray, of_tied: np.ndarray, over: np.ndarray) -> np.ndarray:
        blend = (of_all / over)[:, None] * self._mean
        blend[self._tied] -= (of_tied / over[self._tied])[:, None] * self._tied_mean
        return blend

    @property
    def mean(self) -> np.ndarray:
        """At each time, the covariates expected of a member who has the event then."""
        return self._blend(self._a0, self._a1, self.sets.weighted_deaths)

    @property
    def hazard_variance(self) -> np.ndarray:
        """The variance of each increment of `hazard`, were the coefficients known."""
        return self._b0 / self.total**2

    @property
    def hazard_slope(self) -> np.ndarray:
        """Minus the derivative of each increment of `hazard` in the coefficients."""
        return self._blend(self._b0, self._b1, self.total)

    def _spared(self, by_time: np.ndarray) -> np.ndarray:
        """For each event, the part of its own time's hazard that a tie spares it."""
        relief, tied = np.zeros(len(self.total)), self._tied
        relief[tied] = by_time[tied] * self._a1 / self.total[tied]
        return relief[self.sets.event_sets]

    def _expected(self, by_time: np.ndarray) -> np.ndarray:
        sums = self.sets.accumulate(by_time * self.hazard)
        if len(self._tied):
            sums[self.sets.events] -= self._spared(by_time)
        sums *= self.risk
        return sums

    @cached_property
    def expected(self) -> np.ndarray:
        """Each member's expected number of events."""
        return self._expected(np.ones(len(self.total)))

    def _spared_slope(self) -> np.ndarray:
        """What a tie spares an event of `hazard_slope`, by time."""
        relief, tied = np.zeros(self._mean.shape), self._tied
        relief[tied] = self._b1[:, None] * self._mean[tied] - self._b2[:, None] * self._tied_mean
        relief[tied] /= self.total[tied, None]
        return relief

    def score_residuals(self) -> np.ndarray:
        """Each member's share of the score, before its weight."""
        sets, residuals = self.sets, self.sets.accumulate(self.hazard_slope)
        members = (self.episodes.x, self.risk, self.expected, sets.event, sets.last)
        _finish_scores(residuals, self.mean, self._spared_slope(), *members)
        return residuals

    def schoenfeld_residuals(self) -> np.ndarray:
        """For each member with an event, its covariates less those expected."""
        residuals = self.episodes.x.take(self.sets.events, axis=0)
        residuals -= self.mean.take(self.sets.event_sets, axis=0)
        return residuals

    @property
    def surplus(self) -> np.ndarray:
        """Each member's weighted events less those expected: the slope in its log risk."""
        return self.sets.weights * (self.sets.event - self.expected)

    def _score(self) -> np.ndarray:
        return weighted_sum(self.surplus, self.episodes.x)

    def _second_moments(self, by_time: np.ndarray | None) -> np.ndarray:
        expected = self.expected if by_time is None else self._expected(by_time)
        return gram(self.episodes.x, self.sets.weights * expected)

    def information(self, by_time: np.ndarray | None = None) -> np.ndarray:
        """The covariates' variance in each risk set, summed over events.

        `by_time` multiplies the term of each event time.
        """
        scale, tied = 1.0 if by_time is None else by_time, self._tied
        information = self._second_moments(by_time) - gram(self._mean, scale * self._b0)
        if len(tied):
            scale = 1.0 if by_time is None else by_time[tied]
            cross = (self._mean[tied].T * (scale * self._b1)) @ self._tied_mean
            information += cross + cross.T - gram(self._tied_mean, scale * self._b2)
        return information

    @property
    def loglik(self) -> float:
        sets = self.sets
        return float(
            (sets.weights[sets.events] * self.log_risk[sets.events]).sum()
            - (sets.weighted_deaths * np.log(self.total)).sum()
            - self._log_correction
        )

    def evaluation(self) -> CoxEvaluation:
        return CoxEvaluation(self.loglik, self._score(), self.information(), self.expected)


def moments_in_range(
    episodes: Episodes, moments_of: Callable[[Episodes], RiskMoments]
) -> Iterator[RiskMoments]:
    """The moments of runs of times, in order, each with a `shift` that suits all its totals.

    There is one run unless an outlier, or a covariate that drifts over time or between strata,
    puts some risk sets far above the others.
    """
    with np.errstate(all="ignore"):
        whole = moments_of(episodes)
        kept = whole.in_range
        # Covariates that fix the order of events would need a run for each, at quadratic cost.
        whole_will_do = (
            kept.all()
            or not kept.any()
            or (len(np.unique(whole.log_risk[whole.sets.events] // _RANGE)) > _MOST_RANGES)
        )
    if whole_will_do:
        yield whole
        return
    run = np.cumsum(np.diff(kept, prepend=kept[0]))
    for place in range(run[-1] + 1):
        yield from moments_in_range(episodes.restrict(run == place), moments_of)


def expected_by_row(runs: Iterable[RiskMoments], n: int) -> np.ndarray:
    """Each of the cohort's `n` rows' expected number of events, over all the runs."""
    return sum((run.sets.per_row(run.expected, n) for run in runs), np.zeros(n))


@kernel
def _finish_scores(
    sums: np.ndarray,
    mean: np.ndarray,
    spared: np.ndarray,
    x: np.ndarray,
    risk: np.ndarray,
    expected: np.ndarray,
    event: np.ndarray,
    last: np.ndarray,
) -> None:
    """From accumulated hazard slopes to score residuals, in place: temporaries cost the most."""
    for i in range(len(sums)):
        e = last[i] - 1
        for j in range(sums.shape[1]):
            own = x[i, j] - mean[e, j] - risk[i] * spared[e, j]
            sums[i, j] = risk[i] * sums[i, j] - expected[i] * x[i, j] + event[i] * own


@kernel
def _add_efron_means(sums: np.ndarray, share: np.ndarray, deaths: np.ndarray) -> None:
    """Means over each time's denominators; `share` is the tied events' part of the total."""
    for e in range(len(share)):
        for k in range(deaths[e]):
            fraction = k / deaths[e]
            inverse = 1 / (1 - fraction * share[e])
            part = inverse / deaths[e]
            sums[0, e] -= math.log(inverse) / deaths[e]
            sums[1, e] += part
            sums[2, e] += part * fraction
            sums[3, e] += part * inverse
            sums[4, e] += part * inverse * fraction
            sums[5, e] += part * inverse * fraction * fraction
