"""How well predicted risk tells those with an event by a time from those without.

Cases are cumulative and controls dynamic (Heagerty and Zheng 2005). Each is weighted by the
inverse of its Kaplan-Meier chance of being uncensored (Uno and others 2007). The standard error
is the infinitesimal jackknife through those weights too (Blanche and others 2013).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescox.classical.inference import normal_quantile
from bayescox.classical.predictions import profiles_of
from bayescox.classical.risk_sets import RiskSets
from bayescox.classical.robust import score_variance
from bayescox.data.cohort import Cohort
from bayescox.data.outcome import TIME_TOLERANCE
from bayescox.data.prediction_times import as_times
from bayescox.display import Block, Printable
from bayescox.errors import OptionError, listing

if TYPE_CHECKING:
    from bayescox.classical.cox_fit import CoxFit


@dataclass(frozen=True, eq=False, repr=False)
class TimeRoc(Printable):
    """Time-dependent ROC curves.

    `auc` is indexed by time and has `auc se lower upper cases controls`. `curve` has
    `time threshold sensitivity specificity`, calling positive a risk of `threshold` or more.
    """

    auc: pd.DataFrame
    curve: pd.DataFrame

    def _describe(self) -> tuple[str, Sequence[Block]]:
        note = "The model is judged on the rows that it was fitted to, which flatters it."
        return "Area under the time-dependent ROC curve", [self.auc.reset_index(), note]


def roc_of_fit(fit: "CoxFit", times: Any, level: float) -> TimeRoc:
    """The curves of the risk that the fit predicts for its own rows by each time."""
    times, profiles, curve = as_times(times), profiles_of(fit.design, None), fit.hazard_curve
    check_roc(fit.design, times)
    rising, place = np.unique(times, return_inverse=True)
    last = curve.passed_by_row(profiles.stratum, rising)
    hazard = curve.cumulative(profiles, curve.bounds[profiles.stratum], last)[0]
    return time_roc(fit.design, hazard.T[place], times, level, copies=not fit.robust)


def check_roc(cohort: Cohort, times: np.ndarray) -> None:
    """Refuse data and times that do not give both cases and controls."""
    if cohort.start is not None:
        raise OptionError(
            "A time-dependent ROC curve follows each subject from time 0 with one prediction, so "
            "it does not apply to Surv(start, stop, event). The concordance does."
        )
    first, last = cohort.stop[cohort.event].min(), cohort.stop.max()
    horizons = times * (1 + TIME_TOLERANCE)
    if (outside := (horizons < first) | (horizons >= last)).any():
        raise OptionError(
            f"There are no cases or no controls at {listing(times[outside])}. Choose times from "
            f"the first event, at {first:.10g}, to before the end of follow-up, at {last:.10g}."
        )


def time_roc(
    cohort: Cohort, hazards: np.ndarray, times: np.ndarray, level: float, *, copies: bool
) -> TimeRoc:
    """The curves for predicted cumulative hazards, given as times by rows.

    `copies` is as in `score_variance`.
    """
    z, censoring = normal_quantile(level), _Censoring(cohort)
    areas, curves = [], []
    for time, hazard in zip(times, hazards, strict=True):
        control = cohort.stop > time * (1 + TIME_TOLERANCE)
        case = cohort.event & ~control
        values, rank = np.unique(-hazard, return_inverse=True)
        # All controls have the same chance of being uncensored, which cancels.
        as_case, as_control = cohort.weights * case * censoring.weight, cohort.weights * control
        as_case, as_control = as_case / as_case.sum(), as_control / as_control.sum()
        cases, controls = np.bincount(rank, as_case), np.bincount(rank, as_control)
        found, false = np.cumsum(cases), np.cumsum(controls)
        outranked, outranking = 1 - false + controls / 2, found - cases / 2
        area = cases @ outranked

        influence = as_case * (outranked[rank] - area)
        influence += censoring.influence(influence) + as_control * (outranking[rank] - area)
        se = np.sqrt(score_variance(cohort, influence, copies=copies))
        areas.append(
            (area, se, max(area - z * se, 0), min(area + z * se, 1), case.sum(), control.sum())
        )
        points = {
            "time": time,
            "threshold": np.append(np.inf, -np.expm1(values)),
            "sensitivity": np.append(0, found / found[-1]),
            "specificity": np.append(1, 1 - false / false[-1]),
        }
        curves.append(pd.DataFrame(points, copy=False))
    columns = ["auc", "se", "lower", "upper", "cases", "controls"]
    auc = pd.DataFrame(areas, pd.Index(times, name="time"), columns)
    return TimeRoc(auc, pd.concat(curves, ignore_index=True))


class _Censoring:
    """The pooled Kaplan-Meier curve of censoring, which at a shared time follows the events."""

    def __init__(self, cohort: Cohort) -> None:
        sets = RiskSets.of(cohort, np.zeros_like(cohort.stratum), every_time=True)
        self.cohort, self.place = cohort, np.empty(cohort.n, dtype=np.int64)
        self.place[sets.row] = sets.last - 1
        # Nothing follows the last time, so its censoring weights nobody.
        self.staying = np.append(sets.at_risk(sets.weights)[1:], np.inf)
        censored = np.bincount(self.place, cohort.weights * ~cohort.event)
        self.rate = censored / (censored + self.staying)
        self.weight = 1 / np.cumprod(np.append(1, 1 - self.rate))[self.place]

    def influence(self, effect: np.ndarray) -> np.ndarray:
        """What each row adds, through this curve, to the sum of `effect * log(weight)`."""
        later = np.append(np.cumsum(np.bincount(self.place, effect)[:0:-1])[::-1], 0) / self.staying
        exposed = np.append(0, np.cumsum(later * self.rate))
        censored = ~self.cohort.event
        return self.cohort.weights * (censored * later[self.place] - exposed[self.place + censored])
