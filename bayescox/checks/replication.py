"""Follow-up simulated again from the posterior, and the Kaplan-Meier curves that it gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.bayes.exposure import Exposure, time_at_risk
from bayescox.bayes.integrals import Integrals
from bayescox.bayes.inversion import Draw, endure
from bayescox.classical.risk_sets import RiskSets
from bayescox.data.design import Design
from bayescox.data.prediction_times import thin_times

MAX_BINS = 4_000
_ROWS_FOR_OWN_CENSORING = 30
# Stands for an infinite cumulative hazard, but can be subtracted by those who enter later.
_CERTAIN = 50.0


class Paths(NamedTuple):
    """The rows, subject after subject and in order of time. `last` marks where each one ends.

    A row is first at risk in the bin `entry`, and last in the bin `exit`.
    """

    row: np.ndarray
    last: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    entry: np.ndarray
    exit: np.ndarray
    stratum: np.ndarray
    group: np.ndarray
    copies: np.ndarray


class Lookup(NamedTuple):
    """Sorted values, with the place from which to search for a number of each size.

    Bisection would take most of a simulation's time (Chen and Asau 1974).
    """

    values: np.ndarray
    guide: np.ndarray
    scale: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Lookup":
        size = 8 * len(values) + 1
        scale = size / (values.max(initial=0) or 1.0)
        guide = np.searchsorted(values * scale, np.arange(size))
        return cls(np.append(values, np.inf), guide.astype(np.int32), scale)


class Censoring(NamedTuple):
    """Reverse Kaplan-Meier curves, end to end, as minus their logarithms.

    A row that ends in the event could have been censored at `time[first:end]`, by which point
    its curve had already reached `passed`. For any other row `first` is -1.
    """

    time: np.ndarray
    bin: np.ndarray
    cumulative: np.ndarray
    first: np.ndarray
    end: np.ndarray
    passed: np.ndarray


class Clock(NamedTuple):
    """Where times fall: in intervals, as `Exposure` has them, in bins, and among the censored."""

    spans: np.ndarray
    bins: Lookup
    censoring: Lookup


@dataclass(frozen=True, eq=False)
class Replicator:
    """Draws new outcomes for the fitted subjects.

    Times are counted in bins that close at the recorded times. Nobody enters or is censored
    inside a bin, so that changes no Kaplan-Meier curve, and it rounds the new times as the old
    were rounded. Above `MAX_BINS` recorded times, both sides are counted in wider bins.
    """

    fit: BayesFit
    groups: pd.Categorical

    @cached_property
    def bins(self) -> np.ndarray:
        """The time at which each bin closes."""
        design = self.fit.design
        times = np.unique(np.append(design.stop, [] if design.start is None else design.start))
        return thin_times(times, MAX_BINS)

    @cached_property
    def paths(self) -> Paths:
        design = self.fit.design
        subject = np.arange(design.n) if design.subject is None else design.subject
        # Subjects who end alike go together, which makes the simulation's branches predictable.
        ending = np.zeros(design.n_subjects)
        np.maximum.at(ending, subject, design.stop + design.event * design.stop.max())
        row = np.lexsort((design.stop, subject, ending[subject]))
        last = np.append(np.diff(subject[row]) != 0, True) | design.event[row]
        grid = self.fit.problem.grid
        start, stop = (t[row] for t in time_at_risk(design, grid, "breslow"))
        exit = np.searchsorted(self.bins, stop)
        entry = np.searchsorted(self.bins, start, side="right") * (design.start is not None)
        continues = np.flatnonzero(~last[:-1] & (start[1:] == stop[:-1]))
        entry[continues + 1] = exit[continues] + 1
        traits = (design.stratum, self.groups.codes, design.weights)
        return Paths(row, last, start, stop, entry, exit, *(t[row].astype(int) for t in traits))

    @cached_property
    def keeps_risk_sets(self) -> bool:
        """Whether covariates change, so that nobody knows what they would have been after an event.

        Carrying the last values forward would bias the curves. New events are then drawn over the
        time at risk that was observed, and take nobody out of it.
        """
        design, paths = self.fit.design, self.paths
        if design.subject is None:
            return design.guess_split()
        joined = np.flatnonzero(~paths.last)
        before, after = paths.row[joined], paths.row[joined + 1]
        traits = (*design.x.T, design.offset, design.stratum, design.weights, self.groups.codes)
        return any((trait[before] != trait[after]).any() for trait in traits)

    @cached_property
    def _observed(self) -> tuple[np.ndarray, np.ndarray]:
        paths = self.paths
        moves, events = np.zeros((2, len(self.groups.categories), len(self.bins) + 1))
        np.add.at(moves, (paths.group, paths.entry), paths.copies)
        np.add.at(moves, (paths.group, paths.exit + 1), -paths.copies)
        np.add.at(
            events, (paths.group, paths.exit), paths.copies * self.fit.design.event[paths.row]
        )
        return moves, events

    def observed(self, times: np.ndarray) -> np.ndarray:
        """The data's curves at `times`: everybody's, and then each group's."""
        return self._curves(*self._observed, times)

    def replicated(self, times: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """The same for `count` new data sets, each from its own posterior draw."""
        fit, paths = self.fit, self.paths
        data, hazards, grid = fit.problem.likelihood, fit.hazards, fit.problem.grid
        if self.keeps_risk_sets:
            paths = paths._replace(stop=time_at_risk(fit.design, grid, fit.cox.ties)[1][paths.row])
        censoring = _reverse_kaplan_meier(fit.design, paths, self.bins, len(self.groups.categories))
        x, z = data.x[:, paths.row], data.z[paths.row]
        offset = (fit.design.offset - data.offset_centre)[paths.row]
        spans = Exposure.of(grid, paths.stratum, paths.start, paths.stop).spans.astype(int)
        lookups = Lookup.of(self.bins), Lookup.of(censoring.cumulative)
        clock = Clock(spans, *lookups)
        curves = np.empty((count, len(self.groups.categories) + 1, len(times)))
        hazards = hazards.take(np.linspace(0, len(hazards) - 1, count).astype(int))
        for place, draw in enumerate(Integrals(hazards).each_draw()):
            model = (draw, np.exp(hazards.beta[place] @ x + offset), z)
            moves, events = np.zeros((2, *self._observed[0].shape))
            _simulate(paths, censoring, model, clock, self.keeps_risk_sets, rng, moves, events)
            curves[place] = self._curves(moves, events, times)
        return curves

    def _curves(self, moves: np.ndarray, events: np.ndarray, times: np.ndarray) -> np.ndarray:
        moves, events = (np.vstack([part.sum(axis=0), part]) for part in (moves, events))
        share = events / np.maximum(np.cumsum(moves, axis=1), np.maximum(events, 1))
        return np.cumprod(1 - share, axis=1)[:, np.searchsorted(self.bins, times)]


def _reverse_kaplan_meier(design: Design, paths: Paths, bins: np.ndarray, groups: int) -> Censoring:
    """The censoring times of each group, and of each stratum within it if they are large."""
    cell, censored = np.empty(design.n, np.int64), np.empty(design.n, bool)
    cell[paths.row], censored[paths.row] = paths.group, paths.last & ~design.event[paths.row]
    if paths.copies @ paths.last >= _ROWS_FOR_OWN_CENSORING * groups * len(design.strata):
        cell += groups * design.stratum
    sets = RiskSets.of(design, cell, every_time=True)
    # At a tie the events come first, so only the survivors could be seen to be censored.
    survivors = np.maximum(sets.at_risk(sets.weights) - sets.weighted_deaths, 1)
    leaving = np.bincount(sets.last - 1, sets.weights * censored[sets.row], len(sets.time))
    kept = leaving > 0
    steps = -np.log(np.maximum(1 - leaving / survivors, np.exp(-_CERTAIN)))[kept]
    cumulative, listed = np.cumsum(steps), np.append(0, np.cumsum(kept))
    first = np.full(design.n, -1)
    first[sets.row[sets.event]] = listed[sets.last[sets.event] - 1]
    end = np.searchsorted(sets.stratum[kept], cell, side="right")
    first, end, time = first[paths.row], end[paths.row], sets.time[kept]
    passed = np.append(0, cumulative)[first]
    return Censoring(time, np.searchsorted(bins, time), cumulative, first, end, passed)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _simulate(
    paths: Paths,
    censoring: Censoring,
    model: tuple[Draw, np.ndarray, np.ndarray],
    clock: Clock,
    recurrent: bool,
    rng: np.random.Generator,
    moves: np.ndarray,
    events: np.ndarray,
) -> None:
    """Follow every copy of every subject anew, counting who enters, leaves and has the event.

    The event comes when the hazard has used up the subject's `resistance`. A `recurrent` event
    leaves the subject at risk, with a new one.
    """
    (draw, risk, z), (spans, bins, cumulative) = model, clock
    opening = 0
    for final in np.flatnonzero(paths.last):
        for _ in range(paths.copies[final]):
            resistance = rng.standard_exponential()
            for i in range(opening, final + 1):
                s, group, exit = paths.stratum[i], paths.group[i], paths.exit[i]
                time, stop = paths.start[i], paths.stop[i]
                k, last = spans[i, 1], spans[i, 2]
                uncensored = censoring.first[i] >= 0 and not recurrent
                if uncensored:
                    stop, last, exit = draw.cuts[-1], len(draw.period) - 1, moves.shape[1] - 2
                while True:
                    time, k, resistance = endure(
                        draw, s, risk[i], z[i], (time, k), (stop, last), resistance
                    )
                    ended = resistance < 0
                    if not (ended and recurrent):
                        break
                    events[group, _find(bins, time)] += 1
                    resistance = rng.standard_exponential()
                # It is known that censoring would not have come before the observed event.
                if uncensored and time > paths.stop[i]:
                    patience, end = (
                        censoring.passed[i] + rng.standard_exponential(),
                        censoring.end[i],
                    )
                    place = _find(cumulative, patience)
                    if place < end and censoring.time[place] < time:
                        ended, exit = False, censoring.bin[place]
                if ended:
                    exit = _find(bins, time)
                    events[group, exit] += 1
                moves[group, paths.entry[i]] += 1
                moves[group, exit + 1] -= 1
                if ended:
                    break
        opening = int(final) + 1


@numba.njit(cache=True, forceinline=True)
def _find(lookup: Lookup, value: float) -> int:
    """`np.searchsorted(lookup.values, value)`."""
    place = lookup.guide[int(min(max(value * lookup.scale, 0.0), len(lookup.guide) - 1.0))]
    while lookup.values[place] < value:
        place += 1
    return place
