"""The Kaplan-Meier and Nelson-Aalen curves, with their intervals and quantiles."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayescox.classical.curve_area import area_under
from bayescox.classical.grouped import GroupCounts
from bayescox.classical.inference import normal_quantile
from bayescox.classical.jackknife import jackknife_variance
from bayescox.data.outcome import TIME_TOLERANCE
from bayescox.data.prediction_times import as_shares, as_times, one_given
from bayescox.display import Block, Printable, format_level
from bayescox.errors import listing, warn

SURVIVAL_INTERVALS = ("log", "log-log", "plain")
HAZARD_INTERVALS = ("log", "plain")
# A product of fractions that is 1/2 on paper may miss it by this much.
_ON_THE_LINE = 1.5e-8

type Columns = dict[str, np.ndarray]


def survival_columns(
    survival: np.ndarray, log_se: np.ndarray, interval: str, level: float
) -> Columns:
    """`survival lower upper se`, given the standard error of log survival."""
    reach = normal_quantile(level) * log_se
    with np.errstate(all="ignore"):
        if interval == "log":
            limits = survival * np.exp([-reach, reach])
        elif interval == "log-log":
            power = np.exp(reach / np.log(survival))
            limits = survival ** np.array([1 / power, power])
        else:
            limits = survival * np.array([1 - reach, 1 + reach])
    lower, upper = np.where(survival > 0, limits.clip(0, 1), np.nan)
    se = np.where(survival > 0, survival * log_se, np.nan)
    return {"survival": survival, "lower": lower, "upper": upper, "se": se}


@dataclass(frozen=True, eq=False, repr=False)
class _Curves(Printable, ABC):
    """One step function for each group. `values` has the estimate, its limits and its error."""

    counts: GroupCounts
    values: Columns
    interval: str
    level: float

    _START: ClassVar[float]

    @classmethod
    @abstractmethod
    def of(cls, counts: GroupCounts, interval: str, level: float) -> Self: ...

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.counts.cohort.n

    @property
    def n_events(self) -> int:
        """The number of events in the rows used."""
        return self.counts.cohort.n_events

    @property
    def robust(self) -> bool:
        """Whether the variance is the infinitesimal jackknife."""
        return self.counts.robust

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each group and each time with an event or a censoring."""
        counts = self.counts
        columns = {
            "group": pd.Categorical.from_codes(counts.sets.stratum, dtype=counts.groups.dtype),
            "time": counts.sets.time,
            "at_risk": counts.as_counts(counts.at_risk),
            "events": counts.as_counts(counts.events),
            **self.values,
            "censored": counts.as_counts(counts.censored),
        }
        listed = counts.events + counts.censored > 0
        return pd.DataFrame({name: column[listed] for name, column in columns.items()}, copy=False)

    def at_risk(self, times: Any) -> pd.DataFrame:
        """The numbers at risk, with a row for each group and a column for each of `times`."""
        times, counts = as_times(times), self.counts
        numbers = counts.as_counts(counts.at_risk_at(times))
        return pd.DataFrame(numbers, counts.labels, pd.Index(times, name="time"))

    def _read_off(self, times: Any, extrapolate: bool) -> pd.DataFrame:
        times, counts = as_times(times), self.counts
        opening, closing = np.array([[[s.start], [s.stop]] for s in counts.spans]).swapaxes(0, 1)
        passed = counts.passed(times)
        values = {
            name: np.where(passed > 0, column[opening + passed - 1], self._START * (name != "se"))
            for name, column in self.values.items()
        }
        unknown = opening + counts.passed(times, "left") == closing
        if "survival" in values:
            unknown &= values["survival"] > 0
        if unknown.any() and not extrapolate:
            warn(
                f"Follow-up in {listing(counts.labels[unknown.any(axis=1)])} ends before time "
                f"{listing(times[unknown.any(axis=0)])}, so the estimate is missing there. "
                "extrapolate=True carries the last value forward."
            )
            values = {name: np.where(unknown, np.nan, column) for name, column in values.items()}
        group = np.arange(len(counts.labels)).repeat(len(times))
        columns = {
            "group": pd.Categorical.from_codes(group, dtype=counts.groups.dtype),
            "time": np.resize(times, len(group)),
            "at_risk": counts.as_counts(counts.at_risk_at(times)).ravel(),
        }
        return pd.DataFrame(columns | {name: column.ravel() for name, column in values.items()})

    def _facts(self, variance: str) -> dict[str, str]:
        variance = "robust" if self.robust else variance
        intervals = f"{format_level(self.level)}, {self.interval} scale, {variance} variance"
        return self.counts.cohort.facts() | {"Intervals": intervals}


def conditional[C: _Curves](curves: C, given: Any) -> C:
    """The curves of those who survive `given`, which only later events move."""
    if given is None:
        return curves
    counts, cohort = curves.counts, curves.counts.cohort
    later = cohort.stop > one_given(given) * (1 + TIME_TOLERANCE)
    counts = GroupCounts.of(
        replace(cohort, event=cohort.event & later), counts.groups, counts.robust
    )
    return curves.of(counts, curves.interval, curves.level)


@dataclass(frozen=True, eq=False, repr=False)
class KaplanMeier(_Curves):
    """Survival curves, as `bc.kaplan_meier` returns them.

    `table` has the columns `group time at_risk events survival lower upper se censored`.
    """

    _START = 1.0

    @classmethod
    def of(cls, counts: GroupCounts, interval: str, level: float) -> Self:
        sets, jump = counts.sets, counts.jump
        survival = np.exp(-sets.running(np.log1p(counts.events * jump)))
        survival[sets.running(jump == 0) > 0] = 0
        if counts.robust:
            variance = jackknife_variance(counts, jump)
        else:
            variance = sets.running(jump * counts.events / counts.at_risk)
        values = survival_columns(survival, np.sqrt(variance), interval, level)
        return cls(counts, values, interval, level)

    def survival(self, times: Any, *, given: Any = None, extrapolate: bool = False) -> pd.DataFrame:
        """The curves at chosen times: `group time at_risk survival lower upper se`.

        With `given`, the curves are for those known to have survived that long. After a group's
        last follow-up the estimate is missing, unless it has reached 0 or `extrapolate` carries
        it forward.
        """
        return conditional(self, given)._read_off(times, extrapolate)

    @property
    def medians(self) -> pd.DataFrame:
        """Each group's `median lower upper`; missing where the curve stays above one half."""
        values = self._crossings(np.array([0.5]))
        return pd.DataFrame(values, self.counts.labels, ["median", "lower", "upper"])

    def quantiles(self, quantiles: Any = (0.25, 0.5, 0.75), *, given: Any = None) -> pd.DataFrame:
        """When these shares have had the event: `group quantile time lower upper`.

        The limits are the times at which the curve's own limits first get there (Brookmeyer and
        Crowley 1982). Where a curve runs exactly along the line before it falls again, the middle
        of that step counts. With `given`, the shares are of those who survive that time.
        """
        shares, curves = as_shares(quantiles), conditional(self, given)
        table = pd.DataFrame(curves._crossings(1 - shares), columns=["time", "lower", "upper"])
        group = table.index // len(shares)
        table.insert(0, "group", pd.Categorical.from_codes(group, dtype=self.counts.groups.dtype))
        table.insert(1, "quantile", np.resize(shares, len(table)))
        return table

    def restricted_mean(
        self, times: Any, *, given: Any = None, extrapolate: bool = False
    ) -> pd.DataFrame:
        """The mean time lived up to each of `times`: `group time restricted_mean lower upper se`.

        This is the area under the curve from 0, or from `given`, with a normal interval. It is
        missing where `survival` is.
        """
        curves, start = conditional(self, given), max(one_given(given), 0)
        table, survival = curves._read_off(times, extrapolate), curves.values["survival"]
        areas = [area_under(curves.counts, survival, start, time) for time in as_times(times)]
        area, se = np.where(
            table["survival"].isna(), np.nan, np.stack(areas, axis=2).reshape(2, -1)
        )
        reach = normal_quantile(self.level) * se
        lower, upper = np.clip(
            [area - reach, area + reach], 0, np.maximum(table["time"].to_numpy() - start, 0)
        )
        return table[["group", "time"]].assign(
            restricted_mean=area, lower=lower, upper=upper, se=se
        )

    def _crossings(self, heights: np.ndarray) -> np.ndarray:
        time, names = self.counts.sets.time, ("survival", "lower", "upper")
        return np.vstack(
            [
                np.transpose([_crossing(time[s], self.values[name][s], heights) for name in names])
                for s in self.counts.spans
            ]
        )

    def summary(self) -> pd.DataFrame:
        """For each group, `n events median lower upper`."""
        return pd.concat([self.counts.totals(), self.medians], axis=1)

    @property
    def cautions(self) -> list[str]:
        """What a reader of the curves must know."""
        group = self.counts.sets.stratum
        early = np.bincount(group, self.values["survival"] == 0) > 1
        if not early.any():
            return []
        return [
            f"The curve for {listing(self.counts.labels[early])} falls to 0 before everyone has "
            "entered, so it ignores those who enter later. Start it later with given=, in "
            "survival() or bc.plot.kaplan_meier."
        ]

    def _describe(self) -> tuple[str, Sequence[Block]]:
        notes = self.cautions
        if not notes and (sparse := self.counts.last_sparse_event) is not None:
            notes.append(
                f"Few have entered by time {sparse:.6g}, so the events until then weigh heavily on "
                "the whole curve. Start it later with given=."
            )
        if self.counts.cohort.has_recurrent_events:
            notes.append(
                "Some subjects have several events, so the curve is not the share who have had "
                "none. bc.nelson_aalen estimates the mean number of events."
            )
        return "Kaplan-Meier estimate", [self._facts("Greenwood's"), self.summary(), *notes]


def _crossing(time: np.ndarray, curve: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """When a step function first gets down to each height."""
    fallen = -np.fmin.accumulate(np.where(np.isnan(curve), np.inf, curve))
    reached = np.searchsorted(fallen, -heights - _ON_THE_LINE)
    left = np.searchsorted(fallen, -heights + _ON_THE_LINE)
    time = np.append(time, np.nan)
    return (time[reached] + time[np.where(left < len(curve), left, reached)]) / 2


@dataclass(frozen=True, eq=False, repr=False)
class NelsonAalen(_Curves):
    """Cumulative hazard curves, as `bc.nelson_aalen` returns them.

    `table` has the columns `group time at_risk events cumulative_hazard lower upper se censored`.
    """

    _START = 0.0

    @classmethod
    def of(cls, counts: GroupCounts, interval: str, level: float) -> Self:
        sets, jump = counts.sets, 1 / counts.at_risk
        hazard = sets.running(counts.events * jump)
        if counts.robust:
            se = np.sqrt(jackknife_variance(counts, jump))
        else:
            se = np.sqrt(sets.running(counts.events * jump**2))
        reach = normal_quantile(level) * se
        if interval == "log":
            factor = np.exp(np.divide(reach, hazard, out=np.zeros(len(se)), where=hazard > 0))
            lower, upper = hazard / factor, hazard * factor
        else:
            lower, upper = np.maximum(hazard - reach, 0), hazard + reach
        values = {"cumulative_hazard": hazard, "lower": lower, "upper": upper, "se": se}
        return cls(counts, values, interval, level)

    def cumulative_hazard(
        self, times: Any, *, given: Any = None, extrapolate: bool = False
    ) -> pd.DataFrame:
        """The curves at chosen times: `group time at_risk cumulative_hazard lower upper se`.

        With `given`, the hazard counts from that time. After a group's last follow-up the estimate
        is missing, unless `extrapolate` carries it forward.
        """
        return conditional(self, given)._read_off(times, extrapolate)

    def summary(self) -> pd.DataFrame:
        """For each group, `n events` and, at its last `time`, `cumulative_hazard lower upper`."""
        last = [span.stop - 1 for span in self.counts.spans]
        columns = {"time": self.counts.sets.time} | self.values
        final = {name: column[last] for name, column in columns.items() if name != "se"}
        return self.counts.totals().assign(**final)

    def _describe(self) -> tuple[str, Sequence[Block]]:
        return "Nelson-Aalen estimate", [self._facts("Aalen's"), self.summary()]
