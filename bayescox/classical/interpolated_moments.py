"""Risk-set moments for effects that change continuously with time, in time linear in the rows.

With `tv(x, form="log")` or `"linear"` every row has another risk at every event time. But that
risk is a smooth function of time, so within a *window* it equals, to rounding error, its
polynomial interpolant through a few Chebyshev *nodes*. A sum over a risk set is then a weighted
sum, over the nodes, of sums in which each row keeps one risk throughout.
"""

import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeGuard

import numpy as np
from numpy.polynomial import chebyshev

from bayescox.classical.episodes import Episodes, RiskData
from bayescox.classical.partial_likelihood import RiskMoments
from bayescox.classical.risk_sets import RiskSets
from bayescox.classical.sums import gram, weighted_sum
from bayescox.data.encoding import Encoding

# The most that a log risk may change within a window. Wider windows lose digits to cancellation.
_WINDOW = 6.0
# Cutting rows at every time is quicker until it makes this many pieces, in all and for each row.
_MANY_PIECES, _PIECES_PER_ROW = 200_000, 30


def pays(risk_data: Iterable[Episodes]) -> TypeGuard[RiskData]:
    """Whether interpolation is quicker than going through the blocks of `risk_data`."""
    if not isinstance(risk_data, RiskData):
        return False
    if not _columns(risk_data.design.encoding, "log", "linear").any():
        return False
    return risk_data.pieces.sum() > max(_MANY_PIECES, _PIECES_PER_ROW * len(risk_data.sets.row))


class _Node(NamedTuple):
    """One node: its `share` in each of its window's `times`, and the members at risk in them.

    Their covariates at the node are `x * functions`.
    """

    times: np.ndarray
    share: np.ndarray
    members: np.ndarray
    sets: RiskSets
    x: np.ndarray
    functions: np.ndarray
    risk: np.ndarray

    def gathered(self, increments: np.ndarray) -> np.ndarray:
        """Risk times the node's share of the increments at which each member is at risk."""
        sums = self.sets.accumulate((increments[self.times].T * self.share).T)
        return (sums.T * self.risk).T


class InterpolatedMoments(RiskMoments):
    """The moments of `whole`, whose covariates are without their functions of time.

    `episodes` has each row's covariates at its last time.
    """

    def __init__(self, encoding: Encoding, whole: Episodes, beta: np.ndarray, efron: bool) -> None:
        self._encoding, self._whole, self._beta = encoding, whole, beta
        functions = encoding.time_functions(whole.sets.time)
        x = whole.x * functions.take(whole.sets.last - 1, axis=0)
        super().__init__(Episodes(whole.sets, x, whole.offset), beta, efron)

    def _nodes(self) -> Iterator[_Node]:
        whole, encoding = self._whole, self._encoding
        for marked, nodes, shares in _windows(encoding, whole, self._beta):
            sets, members = whole.sets.restrict(marked)
            x, offset = whole.x.take(members, axis=0), whole.offset[members] - self.shift
            times = np.flatnonzero(marked)
            for functions, share in zip(encoding.time_functions(nodes), shares, strict=True):
                risk = np.exp(np.einsum("ij,j->i", x, functions * self._beta) + offset)
                yield _Node(times, share, members, sets, x, functions, risk)

    def _totals(self) -> np.ndarray:
        totals, sums = (
            np.zeros(len(self.sets.time)),
            np.zeros((len(self.sets.time), len(self._beta))),
        )
        for node in self._nodes():
            weighted = node.sets.weights * node.risk
            totals[node.times] += node.share * node.sets.at_risk(weighted)
            part = node.sets.at_risk(weighted, node.x)
            part *= np.outer(node.share, node.functions)
            sums[node.times] += part
        self._mean = sums / totals[:, None]
        return totals

    def _over_members(self, by_time: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each member's expected events, and their weighted sums with `x` and with `x x'`."""
        events, expected = self.sets.events, np.zeros(len(self.risk))
        expected[events] = -self.risk[events] * self._spared(by_time)
        x, weighted = self.episodes.x, self.sets.weights * expected
        first, second, hazard = weighted_sum(weighted, x), gram(x, weighted), by_time * self.hazard
        for node in self._nodes():
            part = node.gathered(hazard)
            expected[node.members] += part
            part *= node.sets.weights
            first += weighted_sum(part, node.x) * node.functions
            second += gram(node.x, part) * np.outer(node.functions, node.functions)
        return expected, first, second

    @cached_property
    def _overall(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._over_members(np.ones(len(self.total)))

    @cached_property
    def expected(self) -> np.ndarray:
        return self._overall[0]

    def _score(self) -> np.ndarray:
        return weighted_sum(self.sets.weights * self.sets.event, self.episodes.x) - self._overall[1]

    def _second_moments(self, by_time: np.ndarray | None) -> np.ndarray:
        return (self._overall if by_time is None else self._over_members(by_time))[2]

    def score_residuals(self) -> np.ndarray:
        sets, x, slope = self.sets, self.episodes.x, self.hazard_slope
        spared = self._spared(np.ones(len(self.total)))[:, None] * x[sets.events]
        spared -= self._spared_slope()[sets.event_sets]
        residuals = np.zeros(x.shape)
        residuals[sets.events] = self.schoenfeld_residuals() + self.risk[sets.events, None] * spared
        for node in self._nodes():
            own = node.gathered(self.hazard)[:, None] * node.functions * node.x
            residuals[node.members] += node.gathered(slope) - own
        return residuals


def _columns(encoding: Encoding, *kinds: str) -> np.ndarray:
    """Which coefficients multiply the log of time, or time itself, in a term of these kinds."""
    chosen = np.zeros(len(encoding.names), dtype=bool)
    for encoded in encoding.terms:
        chosen[encoded.coefficients][1::2] = encoded.term.form.kind in kinds
    return chosen


def _windows(
    encoding: Encoding, whole: Episodes, beta: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each window: which times it has, its nodes, and each node's share in those times."""
    times, place = np.unique(whole.sets.time, return_inverse=True)
    by_log, by_time = _columns(encoding, "log"), _columns(encoding, "linear")
    log_rate, rate = (np.abs(whole.x[:, c] @ beta[c]).max() for c in (by_log, by_time))
    clock = np.log(times) if by_log.any() else times
    # On the clock of log time, time itself is an exponential, and needs short windows too.
    travelled = (log_rate + _WINDOW * (by_log.any() and by_time.any())) * clock + rate * times
    steps = encoding.time_functions(times)[:, ~(by_log | by_time)]
    opens = np.diff((travelled - travelled[0]) // _WINDOW) != 0
    opens |= (steps[1:] != steps[:-1]).any(axis=1)
    for low, high in itertools.pairwise(np.flatnonzero(np.concatenate([[True], opens, [True]]))):
        count = 9 + 2 * (travelled[high - 1] - travelled[low])
        if count < high - low:
            points, middle = chebyshev.chebpts1(int(count)), (clock[low] + clock[high - 1]) / 2
            half = clock[high - 1] - middle
            nodes = np.exp(middle + half * points) if by_log.any() else middle + half * points
            at_nodes, at_times = (
                chebyshev.chebvander(z, len(points) - 1).T
                for z in (points, (clock[low:high] - middle) / half)
            )
            shares = np.linalg.solve(at_nodes, at_times)
        else:
            nodes, shares = times[low:high], np.eye(high - low)
        marked = (low <= place) & (place < high)
        yield marked, nodes, shares[:, place[marked] - low]
