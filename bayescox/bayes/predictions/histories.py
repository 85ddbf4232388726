"""Whom a prediction is for: covariates that stay fixed, or that follow a path of rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayescox.classical.predictions import profiles_of
from bayescox.data.cohort import named_columns
from bayescox.data.columns import name_rows, select_columns
from bayescox.data.design import Design, Profiles, as_frame
from bayescox.data.outcome import TIME_TOLERANCE
from bayescox.data.prediction_times import as_given, beyond_follow_up, last_follow_up
from bayescox.errors import DataError, OptionError, listing, warn


@dataclass(frozen=True, eq=False)
class Histories:
    """Person c has the covariates of rows `bounds[c] <= i < bounds[c + 1]`, each on (start, stop].

    Everyone is alive when their first row starts. A start of minus infinity is before every
    event, even one at time 0. `end` is when each path runs out, and None for fixed covariates.
    """

    labels: pd.Index
    bounds: np.ndarray
    x: np.ndarray
    offset: np.ndarray
    stratum: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    end: np.ndarray | None = None

    @classmethod
    def of(cls, design: Design, newdata: Any, given: Any, path: Any, id: Any) -> "Histories":
        if path is None and id is not None:
            raise OptionError('id= separates paths, so it needs path=, such as ("start", "stop").')
        if path is None:
            people = cls.fixed(profiles_of(design, newdata))
        else:
            people = _read_paths(design, newdata, path, id)
        if given is None:
            return people
        return people.alive_at(as_given(given, len(people))[people.person])

    @classmethod
    def fixed(cls, profiles: Profiles) -> "Histories":
        """One person for each row, followed from the beginning."""
        index, x, offset, stratum = profiles
        forever = np.full(len(index), np.inf)
        return cls(index, np.arange(len(index) + 1), x, offset, stratum, -forever, forever)

    def alive_at(self, time: float | np.ndarray) -> "Histories":
        """The same people, known to have survived to `time`: one, or one for each row."""
        return replace(self, start=np.maximum(self.start, time))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def person(self) -> np.ndarray:
        """Whose each row is."""
        return np.repeat(np.arange(len(self)), np.diff(self.bounds))

    @property
    def spans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.bounds, self.start, self.stop

    @property
    def origin(self) -> np.ndarray:
        """The time from which each person's remaining life counts."""
        return np.maximum(self.start[self.bounds[:-1]], 0)

    def part(self, people: slice) -> "Histories":
        bounds = self.bounds[people.start : people.stop + 1]
        rows = slice(bounds[0], bounds[-1])
        by_row = (self.x, self.offset, self.stratum, self.start, self.stop)
        return Histories(self.labels[people], bounds - bounds[0], *(part[rows] for part in by_row))

    def row_at(self, times: np.ndarray) -> np.ndarray:
        """The row in force for each person (rows) at each time (columns)."""
        rows = np.repeat(self.bounds[:-1, None], len(times), axis=1)
        np.add.at(rows, self.person, self.stop[:, None] < times)
        return rows

    def horizon(self, design: Design) -> np.ndarray:
        """When each person runs out of path, or outlasts the follow-up of their stratum."""
        last = last_follow_up(design)[self.stratum]
        if self.end is None:
            return last
        leaves = np.where(self.stop > last, np.maximum(self.start, last), np.inf)
        return np.minimum(np.minimum.reduceat(leaves, self.bounds[:-1]), self.end)

    def beyond(self, design: Design, times: np.ndarray, extrapolate: bool) -> np.ndarray:
        """Which predictions to leave missing, by person and time, with a warning if any."""
        if self.end is None:
            return beyond_follow_up(design, self.stratum, times, extrapolate)
        horizon = self.horizon(design)
        beyond = (times > horizon[:, None] * (1 + TIME_TOLERANCE)) & (not extrapolate)
        if beyond.any():
            first = horizon.argmin()
            warn(
                f"Path {listing(self.labels[[first]])}, or the fit's follow-up, ends at "
                f"{horizon[first]:.10g}, so the result is missing at "
                f"{listing(times[beyond[first]], limit=5)}. Pass extrapolate=True to continue "
                "its last row."
            )
        return beyond


def _read_paths(design: Design, newdata: Any, path: Any, id: Any) -> Histories:
    names = list(path) if isinstance(path, list | tuple) else []
    if len(names) != 2 or not all(isinstance(name, str) for name in names):
        raise OptionError(f'path must name two columns, such as ("start", "stop"), not {path!r}.')
    named_columns(id=id)
    table = design.frame if newdata is None else as_frame(newdata)
    index, x, offset, stratum = design.profiles(table)
    start, stop = _path_times(select_columns(table, names))
    person, labels = np.zeros(len(index), dtype=int), pd.RangeIndex(1)
    if id is not None:
        person, labels = pd.factorize(select_columns(table, [id])[id])
        if (person < 0).any():
            raise DataError(f"{id!r} is missing in {name_rows(index, person < 0)} of the new data.")

    order = np.lexsort((start, person))
    person, start, stop = person[order], start[order], stop[order]
    bounds = np.searchsorted(person, np.arange(len(labels) + 1))
    later = np.flatnonzero(np.diff(person) == 0) + 1
    broken = later[~np.isclose(start[later], stop[later - 1], rtol=TIME_TOLERANCE, atol=0)]
    if len(broken):
        raise DataError(
            f"The path has a gap or an overlap before {name_rows(index, order[broken])}. Each row "
            "must start where the one before it stops"
            + ("; for several people, give id=." if id is None else ".")
        )
    end = stop[bounds[1:] - 1]
    start[later], stop[bounds[1:] - 1] = stop[later - 1], np.inf
    start[start == 0] = -np.inf
    return Histories(labels, bounds, x[order], offset[order], stratum[order], start, stop, end)


def _path_times(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "iuf":
            raise DataError(f"{name!r} must hold numbers, in the unit of the fit's times.")
    start, stop = frame.to_numpy(float, na_value=np.nan).T
    if (faulty := ~((start >= 0) & (start < stop))).any():
        raise DataError(
            f"A path needs 0 <= {frame.columns[0]} < {frame.columns[1]}, which fails in "
            f"{name_rows(frame.index, faulty)} of the new data."
        )
    return start, stop
