"""Harrell's concordance between a risk score and the order of events.

A pair is comparable if one member has the event while the other is at risk in the same stratum
and outlives it. The standard error is the infinitesimal jackknife (Therneau and Watson 2017).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bayescox.classical.compiled import kernel, subroutine
from bayescox.classical.risk_sets import RiskSets
from bayescox.classical.robust import score_variance
from bayescox.data.cohort import Cohort
from bayescox.display import Block, Printable

# A matrix product can give two identical rows scores that differ in the last digits.
_SAME_SCORE = 1e-13


@dataclass(frozen=True, repr=False)
class Concordance(Printable):
    """The share of comparable pairs in which the higher score has the event first.

    Pairs that are `tied` on the score count a half. Each pair has the product of its weights.
    """

    estimate: float
    se: float
    concordant: float
    discordant: float
    tied: float

    def __str__(self) -> str:
        return f"{self.estimate:.3f} (standard error {self.se:.3f})"

    def _describe(self) -> tuple[str, Sequence[Block]]:
        pairs = {"Concordant": self.concordant, "Discordant": self.discordant, "Tied": self.tied}
        counts = {f"{kind} pairs": f"{count:,.0f}" for kind, count in pairs.items()}
        return f"Concordance {self}", [counts]


def concordance_over(
    cohort: Cohort, blocks: Iterable[tuple[RiskSets, np.ndarray]], *, copies: bool = False
) -> Concordance:
    """The concordance over risk sets that share out the event times, each with its members' scores.

    A higher score is for a higher hazard. `copies` is as in `score_variance`.
    """
    pairs = np.zeros((cohort.n, 3))
    for sets, score in blocks:
        rank, counts = _ranks(score), np.zeros((len(score), 3))
        members = (rank, sets.first, sets.last, sets.event, sets.weights, sets.by_entry)
        at_risk, events = np.zeros((2, rank.max() + 2, 2))
        _count_pairs(counts, at_risk, events, *members, len(sets.time))
        pairs += sets.per_row(counts, cohort.n)
    concordant, _, tied = totals = cohort.weights @ pairs / 2
    if totals.sum() <= 0:
        return Concordance(np.nan, np.nan, 0.0, 0.0, 0.0)
    estimate = (concordant + tied / 2) / totals.sum()
    influence = cohort.weights * (pairs @ (np.array([1, 0, 0.5]) - estimate)) / totals.sum()
    se = np.sqrt(score_variance(cohort, influence, copies=copies))
    return Concordance(*map(float, (estimate, se, *totals)))


def _ranks(score: np.ndarray) -> np.ndarray:
    order = np.argsort(score)
    ordered = score[order]
    rises = np.diff(ordered, prepend=ordered[0]) > _SAME_SCORE * np.abs(ordered[[0, -1]]).max()
    ranks = np.empty(len(score), dtype=np.int64)
    ranks[order] = np.cumsum(rises)
    return ranks


@subroutine
def _add(tally: np.ndarray, rank: int, weight: float) -> None:
    """A tally is a Fenwick tree of weights by rank, beside each rank's own; row 0 has the total."""
    tally[0, 0] += weight
    tally[rank + 1, 1] += weight
    node = rank + 1
    while node < len(tally):
        tally[node, 0] += weight
        node += node & -node


@subroutine
def _around(tally: np.ndarray, rank: int) -> tuple[float, float, float]:
    """The weights below, above and at a rank."""
    below, node = 0.0, rank
    while node > 0:
        below += tally[node, 0]
        node &= node - 1
    return below, tally[0, 0] - below - tally[rank + 1, 1], tally[rank + 1, 1]


@kernel
def _count_pairs(
    pairs: np.ndarray,
    at_risk: np.ndarray,
    events: np.ndarray,
    rank: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    event: np.ndarray,
    weights: np.ndarray,
    by_entry: np.ndarray,
    times: int,
) -> None:
    """Add up the weight of each member's partners in concordant, discordant and tied pairs.

    The sweep goes back through time with two tallies, `at_risk` and `events`. The events that a
    member outlives are those tallied when it leaves the sweep, less those tallied when it joined.
    """
    high, leaving = len(rank), len(rank) - 1
    for e in range(times - 1, -1, -1):
        low = high
        while low > 0 and last[low - 1] > e:
            low -= 1
        # Those censored now outlive the events of this time, which do not outlive each other.
        for dying in range(2):
            if dying:
                for i in range(low, high):
                    if event[i]:
                        pairs[i, 0], pairs[i, 1], pairs[i, 2] = _around(at_risk, rank[i])
                        _add(events, rank[i], weights[i])
            for i in range(low, high):
                if event[i] == dying:
                    below, above, same = _around(events, rank[i])
                    pairs[i, 0] -= above
                    pairs[i, 1] -= below
                    pairs[i, 2] -= same
                    _add(at_risk, rank[i], weights[i])
        while leaving >= 0 and first[by_entry[leaving]] >= e:
            i = by_entry[leaving]
            below, above, same = _around(events, rank[i])
            pairs[i, 0] += above
            pairs[i, 1] += below
            pairs[i, 2] += same
            if e > 0:
                _add(at_risk, rank[i], -weights[i])
            leaving -= 1
        high = low
