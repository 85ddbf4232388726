"""Log-log survival curves, which run parallel when hazards are proportional."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayescox.classical.baseline import reference_values, spell_values
from bayescox.classical.cox import coxph
from bayescox.classical.cox_fit import CoxFit
from bayescox.classical.curves import KaplanMeier
from bayescox.classical.grouped import GroupCounts, read_groups
from bayescox.classical.inference import normal_quantile
from bayescox.classical.robust import wants_robust
from bayescox.classical.ties import TIES
from bayescox.data.cohort import Cohort, build_cohort
from bayescox.data.columns import column_names
from bayescox.data.design import Profiles
from bayescox.data.formula import parse_formula
from bayescox.display import Block, Printable
from bayescox.errors import FormulaError, OptionError, check_choice, listing, warn

MAX_GROUPS = 50
_SHOWN_SHARES = (0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True, eq=False, repr=False)
class LogLog(Printable):
    """Log-log curves, as `bc.log_log` returns them.

    `table` has `group time survival log_log lower upper` at each group's event times, where
    `log_log` is log(-log(survival)). For adjusted curves `covariates` has the value that
    multiplies each coefficient; for plain ones it is None.
    """

    cohort: Cohort
    table: pd.DataFrame
    covariates: pd.Series | None

    def distances(self) -> pd.DataFrame:
        """Each curve's height above the first at five times: constant if they are parallel.

        The times are those by which 10, 25, 50, 75 and 90% of the events have happened. A
        distance is missing outside either curve.
        """
        cohort, curves = self.cohort, self.table.groupby("group", observed=True)
        times, counts = cohort.stop[cohort.event], cohort.weights[cohort.event]
        times = np.unique(np.quantile(times, _SHOWN_SHARES, weights=counts, method="inverted_cdf"))
        heights = {}
        for group, curve in curves:
            passed = np.searchsorted(curve["time"], times, side="right")
            height = np.append(np.nan, curve["log_log"])[passed]
            heights[group] = np.where(times <= curve["time"].iloc[-1], height, np.nan)
        table = pd.DataFrame(heights, pd.Index(times, name="time")).T.rename_axis("group")
        return table.iloc[1:] - table.iloc[0] if len(table) else table

    def _describe(self) -> tuple[str, Sequence[Block]]:
        facts = self.cohort.facts()
        if self.covariates is not None:
            facts["At"] = spell_values(self.covariates)
        blocks: list[Block] = [facts]
        if len(distances := self.distances()):
            blocks.append(
                f"Height above the curve of {self.table['group'].iloc[0]!r}, by time. Under "
                "proportional hazards each row is constant, at the log hazard ratio:"
            )
            blocks.append(distances.rename(columns=lambda time: f"{time:.4g}"))
        return f"{'Plain' if self.covariates is None else 'Adjusted'} log-log curves", blocks


def log_log(
    formula: str,
    data: Any,
    *,
    at: Any = None,
    ties: str = "efron",
    weights: str | None = None,
    id: str | None = None,
    level: float = 0.95,
) -> LogLog:
    """Estimate log(-log S(t)) in each group (Kalbfleisch and Prentice 2002, section 4.4).

    `~ sex` gives plain curves, from the Kaplan-Meier estimate. `~ age + strata(sex)` gives a
    curve for each stratum adjusted for the other terms, from the stratified Cox fit. Intervals
    are pointwise. A time at which survival is 0 has no finite value, and is left out.

    Parameters
    ----------
    at
        The covariates that adjusted curves are for: `"mean"` (the default), `"zero"` or one
        profile, as in `CoxFit.baseline_hazard`.
    ties, weights, id
        As in `bc.coxph`. Plain curves need no rule for ties.

    Examples
    --------
    >>> import bayescox as bc
    >>> lung = bc.datasets.load("lung")
    >>> curves = bc.log_log("Surv(time, status == 2) ~ age + strata(sex)", lung)
    >>> curves.distances().round(2).to_numpy().tolist()
    [[-1.61, -0.92, -0.68, -0.52, -0.62]]
    """
    check_choice("ties", ties, TIES)
    z = normal_quantile(level)
    parsed = parse_formula(formula, column_names(data), [c for c in (weights, id) if c is not None])
    if parsed.strata and (parsed.terms or parsed.offsets):
        if crossed := [t.text for t in parsed.terms for v in t.variables if v.function == "strata"]:
            raise FormulaError(
                f"With {crossed[0]} the distance between the curves depends on the covariates. "
                "Join the terms and strata() with +."
            )
        fit = coxph(formula, data, ties=ties, weights=weights, id=id)
        cohort: Cohort = fit.design
        _check_groups(cohort.strata)
        table, covariates = _adjusted(fit, "mean" if at is None else at)
    else:
        if at is not None:
            raise OptionError("at= is for adjusted curves, such as ~ age + strata(sex).")
        cohort = build_cohort(parsed, data, weights=weights, id=id)
        table, covariates = _plain(cohort, level), None
    hazard, se = table.pop("hazard"), table.pop("se")
    height, reach = np.log(hazard), z * se / hazard
    table = table.assign(
        survival=np.exp(-hazard), log_log=height, lower=height - reach, upper=height + reach
    )
    if len(absent := table["group"].cat.categories.difference(table["group"].unique())):
        warn(f"There is no curve for {listing(absent)}, where survival is never between 0 and 1.")
    return LogLog(cohort, table, covariates)


def _check_groups(labels: pd.Index) -> None:
    if len(labels) > MAX_GROUPS:
        raise FormulaError(
            f"The formula makes {len(labels):,} curves, and the limit is {MAX_GROUPS}. Group a "
            "number with cut(), or adjust for it, as in ~ age + strata(sex)."
        )


def _plain(cohort: Cohort, level: float) -> pd.DataFrame:
    groups = read_groups(cohort, "log_log without strata()", cohort.formula.strata)
    _check_groups(groups.categories)
    counts = GroupCounts.of(cohort, groups, wants_robust(cohort, None))
    curves = KaplanMeier.of(counts, "log", level)
    for caution in curves.cautions:
        warn(caution)
    table = curves.table
    table = table[(table["events"] > 0) & (table["survival"] > 0)].reset_index(drop=True)
    survival = table["survival"]
    return table[["group", "time"]].assign(hazard=-np.log(survival), se=table["se"] / survival)


def _adjusted(fit: CoxFit, at: Any) -> tuple[pd.DataFrame, pd.Series]:
    x, offset = reference_values(fit.design, at)
    curve, profile = fit.hazard_curve, Profiles(pd.Index([0]), x[None], np.array([offset]), x[:0])
    hazard, se = np.hstack(
        [
            curve.cumulative(profile, np.array([first]), np.arange(first, end)[None] + 1)[:, 0]
            for first, end in zip(curve.bounds[:-1], curve.bounds[1:], strict=True)
        ]
    )
    if not (np.isfinite(hazard).all() and hazard.min() > 0):
        raise OptionError(
            'Those covariates are too far from the data for floating point. Use at="mean".'
        )
    group = pd.Categorical.from_codes(fit.risk_data.sets.stratum, fit.design.strata)
    table = pd.DataFrame({"group": group, "time": curve.time, "hazard": hazard, "se": se})
    return table, pd.Series(x, fit.design.names, name="value")
