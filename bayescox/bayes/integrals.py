"""Cumulative hazards, areas under survival curves and times to a given hazard, in closed form.

Over a step of width w with constant hazard h, the cumulative hazard grows by h w, and the area
under the curve by the survival so far times (1 - exp(-h w)) / h.
"""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numba
import numpy as np

from bayescox.bayes.inversion import Draw, time_at

if TYPE_CHECKING:
    from bayescox.bayes.hazards import Hazards, Rows
    from bayescox.bayes.predictions.histories import Histories

# A vague prior can draw log hazards whose exponentials would give 0 * inf. Survival is 0 or 1
# long before this.
_LARGEST_LOG = 300.0
# The series of (1 - exp(-x)) / x, highest power first. It is exact to rounding within log(2) / 2.
_SERIES = tuple((-1) ** power / math.factorial(power + 1) for power in range(11, -1, -1))
_LOG_2 = math.log(2)
_CUMULATIVE, _RISK, _AREA = range(3)
_FOREVER, _NO_TARGETS = np.array([np.inf]), np.empty(0)

type Quantity = Callable[[Integrals, Histories, np.ndarray], np.ndarray]
type _Arrays = tuple[np.ndarray, ...]


class Integrals:
    """Draws of the hazard, arranged to be followed through time. Draws are on every last axis.

    The hazard counts as zero before the first cut, and before `entry`, a time for each stratum.
    If only some `strata` will be asked about, the others are not arranged.
    """

    def __init__(
        self,
        hazards: "Hazards",
        entry: np.ndarray | float = -np.inf,
        strata: np.ndarray | None = None,
    ) -> None:
        self._hazards, self._grid = hazards, hazards.likelihood.grid
        grid, baseline = self._grid, hazards.baseline.transpose(1, 2, 0)
        rate, so_far = np.zeros(baseline.shape), np.zeros(baseline.shape)
        used = slice(None) if strata is None else np.unique(strata)
        logs = baseline[used].clip(-_LARGEST_LOG, _LARGEST_LOG)
        rate[used] = np.exp(logs, out=logs)
        for k, width in enumerate(grid.width[:-1]):
            so_far[used, k + 1] = so_far[used, k] + width * rate[used, k]
        entry = np.maximum(entry, np.full(len(rate), grid.cuts[0]))
        effects = hazards.effects.transpose(1, 2, 0).copy()
        self._period_opens = grid.period_cuts[:-1]
        self._model = (grid.cuts, grid.period, entry, rate, so_far, effects)

    def each_draw(self) -> Iterator[Draw]:
        """The draws one at a time, for following many rows through each."""
        cuts, period, _, *by_draw = self._model
        closing = period.searchsorted(period, side="right") - 1
        for place in range(len(self._hazards)):
            yield Draw(cuts, period, closing, *(part[..., place].copy() for part in by_draw))

    def log_hazard(self, rows: "Rows", times: np.ndarray) -> np.ndarray:
        """Rows by draws: each row's log hazard at its own time."""
        (x, z, offset), (*_, rate, _, effects) = self._hazards.centred(rows), self._model
        interval = self._grid.interval_of(times)
        values = np.log(rate[rows.stratum, interval])
        values += x @ self._hazards.beta.T
        values += offset[:, None]
        for j in range(z.shape[1]):
            values += effects[self._grid.period[interval], j] * z[:, [j]]
        return values

    def between(
        self, rows: "Rows", start: np.ndarray, stop: np.ndarray, times: np.ndarray = _FOREVER
    ) -> np.ndarray:
        """Rows by times by draws: the hazard from each row's `start` to its `stop`, by then."""
        return self._follow(rows, np.arange(len(start) + 1), start, stop, times, _CUMULATIVE)[0]

    def cumulative(self, people: "Histories", times: np.ndarray) -> np.ndarray:
        """People by times by draws: the cumulative hazard."""
        return self._follow(people, *people.spans, times, _CUMULATIVE)[0]

    def risk(self, people: "Histories", times: np.ndarray) -> np.ndarray:
        """People by times by draws: the chance of having had the event."""
        return self._follow(people, *people.spans, times, _RISK)[0]

    def area(self, people: "Histories", times: np.ndarray) -> np.ndarray:
        """People by times by draws: the area under the survival curve, from the person's origin."""
        return self._follow(people, *people.spans, times, _AREA)[0]

    def time_to(self, people: "Histories", cumulative: np.ndarray) -> np.ndarray:
        """People by values by draws: when each cumulative hazard is reached."""
        crossings = self._follow(people, *people.spans, _FOREVER, _CUMULATIVE, cumulative)[1]
        return np.maximum(crossings, 0, out=crossings)

    def _follow(
        self,
        rows: "Rows",
        bounds: np.ndarray,
        start: np.ndarray,
        stop: np.ndarray,
        times: np.ndarray,
        quantity: int,
        targets: np.ndarray = _NO_TARGETS,
    ) -> tuple[np.ndarray, np.ndarray]:
        grid, (x, z, offset) = self._grid, self._hazards.centred(rows)
        wanted, place = np.unique(times, return_inverse=True)
        # Running sums carry a cumulative hazard across a period in one step; an area has none.
        changes = np.append(grid.cuts[:-1], 0) if quantity == _AREA else self._period_opens
        edges = np.append(-np.inf, np.union1d(changes[changes < wanted[-1]], wanted))
        slot = np.full(len(edges), -1)
        slot[np.searchsorted(edges, wanted)] = np.arange(len(wanted))
        # Copies, so that one compiled version serves rows of any layout.
        spans = np.column_stack([np.maximum(start, min(grid.cuts[0], 0)), stop])
        traits = (rows.stratum.astype(np.int64), spans, x @ self._hazards.beta.T, offset, z)
        values, crossings = _follow(bounds, traits, self._model, edges, slot, quantity, targets)
        return (values if np.array_equal(wanted, times) else values[:, place]), crossings


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _follow(
    bounds: np.ndarray,
    rows: _Arrays,
    model: _Arrays,
    edges: np.ndarray,
    slot: np.ndarray,
    quantity: int,
    targets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Step each person from edge to edge, keeping the quantity at the edges with a `slot`."""
    stratum, spans, log_risk, offset, z = rows
    cuts, period, entry, rate, so_far, effects = model
    people, draws, inner = len(bounds) - 1, rate.shape[2], cuts[1:-1]
    values = np.empty((people, slot.max() + 1, draws))
    crossings = np.full((people, len(targets), draws), np.inf)
    risk, step, total = np.empty(draws), np.empty(draws), np.empty(draws)
    area, alive = np.empty(draws), np.empty(draws)
    for c in range(people):
        for d in range(draws):
            total[d], area[d], alive[d] = 0.0, 0.0, 1.0
        current, last = (-1, -1), 0
        for e in range(1, len(edges)):
            for i in range(bounds[c], bounds[c + 1]):
                low, high = max(edges[e - 1], spans[i, 0]), min(edges[e], spans[i, 1])
                s, counts = stratum[i], quantity == _AREA and 0 <= low < high
                if counts and low < entry[s]:
                    for d in range(draws):
                        area[d] += alive[d] * (min(entry[s], high) - low)
                low = max(low, entry[s])
                if high <= low:
                    continue
                first = last
                while first < len(inner) and inner[first] <= low:
                    first += 1
                last = first
                while last < len(inner) and inner[last] < high:
                    last += 1
                if current != (i, period[first]):
                    current = (i, period[first])
                    for d in range(draws):
                        risk[d] = log_risk[i, d] + offset[i]
                    for j in range(z.shape[1]):
                        own, m = z[i, j], period[first]
                        for d in range(draws):
                            risk[d] += own * effects[m, j, d]
                    for d in range(draws):
                        risk[d] = _decay(-risk[d])[0]
                into_first, into_last = low - cuts[first], high - cuts[last]
                for d in range(draws):
                    before = so_far[s, first, d] + rate[s, first, d] * into_first
                    step[d] = risk[d] * (so_far[s, last, d] + rate[s, last, d] * into_last - before)
                for d in range(draws if quantity == _AREA else 0):
                    surviving, lost = _decay(step[d])
                    mean = lost / step[d] if step[d] > 0 else 1.0
                    area[d] += alive[d] * (high - low) * counts * mean
                    alive[d] *= surviving
                for q in range(len(targets)):
                    k, curves = first, (cuts, rate[s].T, so_far[s].T)
                    for d in range(draws):
                        if total[d] < targets[q] <= total[d] + step[d]:
                            needed = so_far[s, first, d] + rate[s, first, d] * into_first
                            needed += (targets[q] - total[d]) / risk[d]
                            # The last draw's interval is seldom far off.
                            at, k = time_at(needed, curves, d, first, last, k)
                            crossings[c, q, d] = min(max(at, low), high)
                for d in range(draws):
                    total[d] += step[d]
            place = slot[e]
            if place >= 0 and quantity == _RISK:
                for d in range(draws):
                    values[c, place, d] = _decay(total[d])[1]
            elif place >= 0:
                for d in range(draws):
                    values[c, place, d] = area[d] if quantity == _AREA else total[d]
    return values, crossings


@numba.njit(cache=True, forceinline=True, fastmath={"contract"})
def _decay(x: float) -> tuple[float, float]:
    """`exp(-x)` and `1 - exp(-x)`, in arithmetic that vectorises, as a call to `exp` does not."""
    x = min(max(x, -_LARGEST_LOG), _LARGEST_LOG)
    halvings = np.rint(x * (1 / _LOG_2))
    rest, mean = x - halvings * _LOG_2, 0.0
    for coefficient in _SERIES:
        mean = mean * rest + coefficient
    power = np.int64((1023 - np.int32(halvings)) << 52).view(np.float64)
    return power * (1 - rest * mean), 1 - power + power * rest * mean
