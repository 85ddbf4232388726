"""Follow-up counted by group, which is all that the methods without a model need."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayescox.classical.risk_sets import RiskSets
from bayescox.data.cohort import Cohort
from bayescox.data.evaluation import Scope
from bayescox.data.groups import ALL, group_rows
from bayescox.data.outcome import TIME_TOLERANCE
from bayescox.data.syntax import Expression
from bayescox.errors import FormulaError

_ROUNDING = 1e-11
_FEW = 10


def read_groups(cohort: Cohort, caller: str, also: Iterable[Expression] = ()) -> pd.Categorical:
    """Each row's combination of the values of the formula's terms, and of `also`."""
    formula = cohort.formula
    refused = [f"offset({part.text})" for part in formula.offsets]
    refused += [term.text for term in formula.terms if term.form.kind != "constant"]
    if refused:
        raise FormulaError(
            f"{caller} compares groups and fits no model, so it cannot use {refused[0]}. "
            "Remove it, or use bc.coxph."
        )
    variables = [variable for term in formula.terms for variable in term.variables]
    if within := [variable.text for variable in variables if variable.function == "strata"]:
        raise FormulaError(f"{caller} cannot cross {within[0]} with a term. Join them with +.")
    return group_rows(list(dict.fromkeys([*variables, *also])), Scope(cohort.frame))


def merge_alike(cohort: Cohort, groups: np.ndarray) -> tuple[Cohort, np.ndarray]:
    """Follow-up with the same counts in each group and stratum, in fewer rows if times are tied.

    Rows that end alike become one, with the sum of their weights. Also returns each one's group.
    """
    sample = cohort.stop[::32]
    shape = (len(cohort.strata), int(groups.max()) + 1, 2)
    if cohort.start is not None or len(np.unique(sample)) * 2 > len(sample):
        return cohort, groups
    cell, times = pd.factorize(cohort.stop, size_hint=len(sample))
    if len(times) * math.prod(shape) > 2 * cohort.n:
        return cohort, groups
    for size, code in zip(shape, (cohort.stratum, groups, cohort.event), strict=True):
        if size > 1:
            cell *= size
            cell += code
    totals = np.bincount(cell, cohort.weights)
    filled = np.flatnonzero(totals)
    place, stratum, groups, event = np.unravel_index(filled, (len(times), *shape))
    stop, weights = times[place], totals[filled]
    return replace(cohort, stop=stop, event=event == 1, weights=weights, stratum=stratum), groups


@dataclass(frozen=True, eq=False)
class GroupCounts:
    """Weighted counts at each time when a row ends, ordered by group and then by time.

    A `robust` variance needs each row's influence. Otherwise `sets` may hold merged rows.
    """

    cohort: Cohort
    groups: pd.Categorical
    robust: bool
    sets: RiskSets

    @classmethod
    def of(cls, cohort: Cohort, groups: pd.Categorical, robust: bool = False) -> "GroupCounts":
        # Any strata are among the groups.
        pooled = replace(cohort, stratum=np.zeros(cohort.n, dtype=np.int64), strata=ALL)
        rows, codes = (cohort, groups.codes) if robust else merge_alike(pooled, groups.codes)
        return cls(cohort, groups, robust, RiskSets.of(rows, codes, every_time=True))

    @property
    def labels(self) -> pd.Index:
        return self.groups.categories.rename("group")

    @cached_property
    def spans(self) -> list[slice]:
        """Where each group's times lie."""
        edges = np.searchsorted(self.sets.stratum, np.arange(len(self.labels) + 1))
        return list(map(slice, edges, edges[1:]))

    @cached_property
    def at_risk(self) -> np.ndarray:
        return self.sets.at_risk(self.sets.weights)

    @cached_property
    def events(self) -> np.ndarray:
        # The two sums round differently, and a curve must reach exactly 0 when nobody survives.
        events = self.sets.weighted_deaths
        return np.where(events > self.at_risk * (1 - _ROUNDING), self.at_risk, events)

    @cached_property
    def jump(self) -> np.ndarray:
        """What one more event would take from log survival; 0 where nobody survives."""
        survivors = self.at_risk - self.events
        return np.divide(1, survivors, out=np.zeros(len(survivors)), where=survivors > 0)

    @property
    def last_sparse_event(self) -> float | None:
        """When the last event falls that finds its group's risk set still small and filling."""
        sets, at_risk = self.sets, self.at_risk
        peak = pd.Series(at_risk).groupby(sets.stratum).transform("max").to_numpy()
        filled = sets.running(at_risk >= np.minimum(np.maximum(_FEW, peak / 20), peak / 2)) > 0
        early = sets.time[~filled & (self.events > 0)]
        return float(early.max()) if len(early) else None

    @cached_property
    def censored(self) -> np.ndarray:
        """The rows that end with no event, unless their subject goes straight on in the group."""
        sets, start, subject = self.sets, self.cohort.start, self.cohort.subject
        leaves = ~sets.event
        if start is not None and subject is not None:
            before, after = sets.first - 1, sets.last - 1
            resumes = (sets.time[before] == start[sets.row]) & (before >= 0)
            resumes &= sets.stratum[before] == sets.stratum[after]
            key = subject[sets.row] * len(sets.time)
            leaves &= ~pd.Index(key + after).isin((key + before)[resumes])
        return np.bincount(sets.last - 1, sets.weights * leaves, len(sets.time))

    def totals(self) -> pd.DataFrame:
        """Each group's subjects (rows, if there is no `id`) and its weighted events."""
        events = np.bincount(self.sets.stratum, self.events)
        columns = {"n": group_sizes(self.cohort, self.groups), "events": self.as_counts(events)}
        return pd.DataFrame(columns, self.labels)

    def as_counts(self, values: np.ndarray) -> np.ndarray:
        """Sums of weights, as integers when there are no weights."""
        return values.astype(np.int64) if self.cohort.weights_column is None else values

    def passed(self, times: np.ndarray, side: Any = "right") -> np.ndarray:
        """For each group (rows), how many of its times are up to, or before, each of `times`."""
        reach = times * (1 + (TIME_TOLERANCE if side == "right" else -TIME_TOLERANCE))
        return np.array([np.searchsorted(self.sets.time[span], reach, side) for span in self.spans])

    def at_risk_at(self, times: np.ndarray) -> np.ndarray:
        """The number at risk in each group (rows) at any `times` (columns)."""
        if self.cohort.start is None:
            places = zip(self.spans, self.passed(times, "left"), strict=True)
            return np.array([np.append(self.at_risk[span], 0)[place] for span, place in places])
        # Rows may enter between the listed times, so weightless events mark the wanted ones.
        cohort, count = self.cohort, len(self.labels)
        wanted, place = np.unique(times * (1 - TIME_TOLERANCE), return_inverse=True)
        marks = np.tile(wanted, count)
        marked = replace(
            cohort,
            start=np.append(self.cohort.start, marks * 0 - 1),
            stop=np.append(cohort.stop, marks),
            event=np.arange(cohort.n + len(marks)) >= cohort.n,
            weights=np.append(cohort.weights, marks * 0),
        )
        sets = RiskSets.of(
            marked, np.append(self.groups.codes, np.arange(count).repeat(len(wanted)))
        )
        return sets.at_risk(sets.weights).reshape(count, -1)[:, place]


def group_sizes(cohort: Cohort, groups: pd.Categorical) -> np.ndarray:
    """How many subjects are ever in each group; with no `id`, each row is a subject."""
    count, codes = len(groups.categories), groups.codes
    if cohort.subject is not None:
        codes = pd.unique(cohort.subject * count + codes) % count
    return np.bincount(codes, minlength=count)
