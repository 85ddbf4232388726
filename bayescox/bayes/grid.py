"""The intervals on which the baseline hazard is constant."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayescox.classical.risk_sets import RiskSets
from bayescox.data.design import Design
from bayescox.errors import OptionError, check_count

MAX_INTERVALS = 500
MAX_CELLS = 20_000
_DEFAULT_CELLS = 4_000
_FEWEST_INTERVALS = 32
# A hazard often changes fastest at the very start, so these events get cuts too.
_FIRST_EVENTS = (1, 2, 3, 5, 8)
_MOST_PERIODS = 16
# Smooth columns times periods: beyond this a fit takes minutes, so the periods get wider.
_SMOOTH_EFFECTS = 400
# Cuts follow the events. They also follow the cumulative hazard, so that no interval loses much
# of its risk set, and the calendar, so that none is very wide.
_SHARES = {"events": 0.5, "hazard": 0.3, "calendar": 0.2}

type Intervals = int | Sequence[float] | np.ndarray | None


@dataclass(frozen=True, eq=False)
class Grid:
    """Interval k is (cuts[k], cuts[k + 1]].

    `period` numbers the runs of intervals within which every coefficient is constant.
    """

    cuts: np.ndarray
    period: np.ndarray

    @property
    def width(self) -> np.ndarray:
        return np.diff(self.cuts)

    @property
    def period_cuts(self) -> np.ndarray:
        return self.cuts[np.flatnonzero(np.diff(self.period, prepend=-1, append=-1))]

    def interval_of(self, times: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts[1:-1], times)


def span_labels(cuts: np.ndarray) -> list[str]:
    """Distinct labels, such as "(30, 61]", for the spans between cuts."""
    for digits in range(4, 18):
        edges = [
            np.format_float_positional(cut, digits, fractional=False, trim="-") for cut in cuts
        ]
        if len(set(edges)) == len(edges):
            break
    return [f"({low}, {high}]" for low, high in itertools.pairwise(edges)]


def choose_grid(design: Design, intervals: Intervals) -> Grid:
    """The grid for a count of intervals, for given cut points, or by default for the events."""
    pooled = RiskSets.of(design, np.zeros_like(design.stratum))
    times, counts = pooled.time, pooled.weighted_deaths
    origin, end = _origin(design, times), design.stop.max()
    if intervals is None:
        wanted = min(max(round(4 * counts.sum() ** 0.25), _FEWEST_INTERVALS), 150)
        wanted = min(wanted, _DEFAULT_CELLS // len(design.strata))
        inner = _quantile_cuts(pooled, origin, end, max(wanted, 4))
        if wanted >= _FEWEST_INTERVALS:
            inner = np.union1d(inner, times[np.cumsum(counts)[:-1].searchsorted(_FIRST_EVENTS)])
            inner = np.union1d(inner, _entry_cuts(design, pooled))
    elif isinstance(intervals, int | float | np.number):
        check_count("intervals", intervals, 1, MAX_INTERVALS)
        inner = _quantile_cuts(pooled, origin, end, int(intervals))
    else:
        inner = _snap(_given_cuts(intervals), times)
    breaks = _snap(np.array([b for term in design.formula.terms for b in term.form.breaks]), times)
    inner = np.union1d(inner, breaks)
    cuts = np.concatenate([[origin], inner[(origin < inner) & (inner < end)], [end]])
    if (len(cuts) - 1) * len(design.strata) > MAX_CELLS:
        raise OptionError(
            f"{len(design.strata):,} strata times {len(cuts) - 1} intervals is above the limit of "
            f"{MAX_CELLS:,} baseline hazards. Use fewer of either, or bc.coxph."
        )
    return Grid(cuts, _periods(design, cuts, breaks, pooled))


def _origin(design: Design, event_times: np.ndarray) -> float:
    """When the first row comes under observation.

    Events at time 0 had some time at risk that the record rounds away, so the clock then starts
    one recording unit early.
    """
    if design.start is not None:
        return design.start.min()
    if event_times[0] > 0:
        return 0.0
    return -event_times[1] if len(event_times) > 1 else -(design.stop.max() or 1.0)


def _quantile_cuts(pooled: RiskSets, origin: float, end: float, intervals: int) -> np.ndarray:
    """Cuts on event times. Follow-up after the last event is an interval of its own."""
    if intervals == 1:
        return np.empty(0)
    times, deaths = pooled.time, pooled.weighted_deaths
    count = min(intervals - (end > times[-1]), len(times))
    clocks = {
        "events": np.cumsum(deaths),
        "hazard": np.cumsum(deaths / pooled.at_risk(pooled.weights)),
        "calendar": times - origin,
    }
    progress = sum(_SHARES[name] * clock / clock[-1] for name, clock in clocks.items())
    steps = np.arange(count)
    chosen = np.searchsorted(progress, (steps + 1) / count - 1e-9)
    # Where ties put two cuts on one time, the later one moves on to the next.
    return times[np.minimum(np.maximum.accumulate(chosen - steps), len(times) - count) + steps]


def _entry_cuts(design: Design, pooled: RiskSets) -> np.ndarray:
    """The entry times at which the risk set first reaches an eighth of its peak, a 32nd, and so on.

    An interval whose risk set multiplies would learn its hazard near its end.
    """
    if (start := design.start) is None:
        return np.empty(0)
    peak, first = pooled.at_risk(pooled.weights).max(), design.weights[start == start.min()].sum()
    sizes = peak / 8 / 4.0 ** np.arange(12)
    if not len(sizes := sizes[sizes > first]):
        return np.empty(0)
    times, place = np.unique(np.append(design.stop, start), return_inverse=True)
    at_risk = np.cumsum(np.bincount(place, np.append(-design.weights, design.weights)))
    return times[np.maximum.accumulate(at_risk).searchsorted(sizes)]


def _given_cuts(intervals: object) -> np.ndarray:
    cuts = np.array([c if np.isscalar(c) else None for c in np.array(intervals, object, ndmin=1)])
    valid = cuts.ndim == 1 and cuts.dtype.kind in "iuf" and len(cuts) <= MAX_INTERVALS + 1
    if not (valid and (np.diff(cuts.astype(float)) > 0).all() and not np.isnan(cuts).any()):
        raise OptionError(
            f"intervals must be a count, or up to {MAX_INTERVALS} cut points in rising order."
        )
    return cuts.astype(float)


def _snap(edges: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Move an edge on to an event time that differs from it only by rounding noise."""
    below = times[np.maximum(np.searchsorted(times, edges * (1 + 1e-12), "right") - 1, 0)]
    return np.where(np.isclose(below, edges, rtol=1e-12, atol=0), below, edges)


def _periods(design: Design, cuts: np.ndarray, breaks: np.ndarray, pooled: RiskSets) -> np.ndarray:
    kinds = {term.form.kind for term in design.formula.terms}
    opens = np.isin(cuts[:-1], breaks)
    if kinds & {"log", "linear"}:
        opens[:] = True
    elif "smooth" in kinds:
        # Periods hold about equal numbers of events, and none opens after the last.
        share = np.append(0, np.cumsum(pooled.weighted_deaths)) / pooled.weighted_deaths.sum()
        passed = share[np.searchsorted(pooled.time, cuts[:-1], side="right")]
        columns = sum(len(t.labels) for t in design.encoding.terms if t.term.form.kind == "smooth")
        most = min(np.sqrt(pooled.weighted_deaths.sum()), _SMOOTH_EFFECTS // columns)
        count = int(np.clip(most, 4, _MOST_PERIODS))
        wanted = np.arange(count) / count
        distance = np.abs(passed[cuts[:-1] < pooled.time[-1]] - wanted[:, None])
        opens[distance.argmin(axis=1)] = True
    opens[0] = False
    return np.cumsum(opens)
