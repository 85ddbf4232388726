"""A design arranged for the partial likelihood: risk sets, and covariates in their order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescox.classical.compiled import kernel
from bayescox.classical.risk_sets import RiskSets
from bayescox.data.design import Design

_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Episodes:
    """Risk sets whose members each keep one value of the covariates, `x`, throughout.

    `x` is centred, which no partial likelihood notices.
    """

    sets: RiskSets
    x: np.ndarray
    offset: np.ndarray

    def restrict(self, times: np.ndarray) -> "Episodes":
        """The episodes of the marked `times`."""
        sets, members = self.sets.restrict(times)
        return Episodes(sets, self.x.take(members, axis=0), self.offset[members])


class RiskData:
    """A design as blocks of `Episodes` that share out its event times.

    Whatever is a sum over event times is a sum over the blocks. There is one block unless a
    coefficient is multiplied by a function of time. Rows are then cut wherever that function
    changes, block by block, so that memory stays bounded. `whole` has the rows uncut, and their
    covariates without those functions.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.sets = RiskSets.of(design)
        self.centre = design.x.mean(axis=0)
        x = centred_rows(design.x, self.centre, self.sets.row)
        self.whole = Episodes(self.sets, x, design.offset[self.sets.row])

    @cached_property
    def edges(self) -> np.ndarray:
        """The functions of time are constant over the times `edges[s] <= e < edges[s + 1]`."""
        if not self.design.encoding.varies.any():
            return np.array([0, len(self.sets.time)])
        functions = self.design.encoding.time_functions(self.sets.time)
        changes = (np.diff(functions, axis=0) != 0).any(axis=1)
        return np.flatnonzero(np.concatenate([[True], changes, [True]]))

    @cached_property
    def pieces(self) -> np.ndarray:
        """How many pieces of rows each stretch between the `edges` holds."""
        return self.sets.at_risk(np.ones(len(self.sets.row)))[self.edges[:-1]]

    def __iter__(self) -> Iterator[Episodes]:
        if not self.design.encoding.varies.any():
            yield self.whole
            return
        functions, edges = self.design.encoding.time_functions(self.sets.time), self.edges
        # Each block costs a pass over all the rows, so blocks grow with the data.
        block = np.cumsum(self.pieces) * len(self.centre) // max(_BLOCK_CELLS, self.whole.x.size)
        for spans in np.split(np.arange(len(block)), np.flatnonzero(np.diff(block)) + 1):
            low, high = spans[0], spans[-1] + 1
            sets, members = self.sets.split(edges[low : high + 1])
            x = self.whole.x.take(members, axis=0)
            x *= functions.take(edges[low] + sets.last - 1, axis=0)
            yield Episodes(sets, x, self.whole.offset[members])


def centred_rows(x: np.ndarray, centre: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`x[rows] - centre` for distinct rows, with no second copy of a design matrix."""
    place, centred = np.full(len(x), -1), np.empty((len(rows), len(centre)))
    place[rows] = np.arange(len(rows))
    _place_centred(centred, place, np.ascontiguousarray(x.T), centre)
    return centred


@kernel
def _place_centred(
    x: np.ndarray, place: np.ndarray, columns: np.ndarray, centre: np.ndarray
) -> None:
    for i in range(len(place)):
        if place[i] >= 0:
            for j in range(len(centre)):
                x[place[i], j] = columns[j, i] - centre[j]
