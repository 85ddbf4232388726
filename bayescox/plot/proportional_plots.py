"""Do hazard ratios stay constant? Effects over time, and ratios of stratified baselines."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayescox.classical.cox_fit import CoxFit
from bayescox.classical.schoenfeld_trends import SchoenfeldTrends, schoenfeld_trends
from bayescox.data.design import Design
from bayescox.display import format_level
from bayescox.errors import OptionError
from bayescox.plot.canvas import (
    check_result,
    choose,
    heading,
    outer_labels,
    panels,
    shared_legend,
)
from bayescox.plot.marks import band, by_group, curve, distinct, points
from bayescox.plot.scales import label, ratio_axis, time_axis, time_label, warped_time_axis
from bayescox.plot.style import COX, DASHED, INK, MUTED, POSTERIOR, spell_p, wrap

_RATIO = "Hazard ratio (log scale)"
_SPACING = {"km": ", Kaplan-Meier scale", "rank": ", rank scale", "log": ", log scale"}
# A smoothed residual's band may stretch the axis this many times beyond the curves themselves.
_STRETCH = 0.5


def proportional_hazards(
    result: Any,
    terms: Any = None,
    ax: Axes | None = None,
    *,
    time_unit: str | None = None,
    transform: str = "km",
    residuals: bool = False,
    level: float | None = None,
) -> np.ndarray:
    """Draw each hazard ratio over time beside its constant estimate; return an array of axes.

    Each coefficient has a panel with the posterior and its pointwise band, the smoothed scaled
    Schoenfeld residuals between dotted limits, and the Cox estimate. Above it stand both
    verdicts, which are for the coefficient's whole term.

    Parameters
    ----------
    result
        From `bc.check_ph`; or from `bc.coxph`, for the classical half alone.
    terms
        The terms or coefficients to draw. By default, all.
    ax
        Where to draw, if there is one panel.
    transform
        How time is spaced, and the residuals smoothed: `"km"` follows the survival curve;
        `"identity"`, `"log"` and `"rank"` are the others. A Cox fit is tested on that scale too.
    residuals
        Whether to add the residuals as points. They need a much wider axis.
    level
        Of the bands and limits. By default the check's, or 0.95 for a Cox fit.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.coxph("Surv(time, status) ~ karno + trt", bc.datasets.load("veteran"))
    >>> [ax.get_title("left") for ax in bc.plot.off_screen(proportional_hazards, fit).axes]
    ['karno', 'trt']
    """
    check_result("proportional_hazards", result, "ProportionalHazardsCheck", "CoxFit")
    check = None if isinstance(result, CoxFit) else result
    cox, usual = (result, 0.95) if check is None else (check.smooth_fit.cox, check.level)
    level = usual if level is None else level
    design = cox.design
    if design.encoding.varies.any():
        raise OptionError(
            "This fit already lets a hazard ratio change. Draw the fit without tv(), or the "
            "result of bc.check_ph."
        )
    chosen = choose("terms", terms, _coefficients(design))
    trends = schoenfeld_trends(cox, transform, level)
    tests = cox.schoenfeld_test(transform)["p"] if check is None else check.table["schoenfeld_p"]
    curves = {}
    if check is not None:
        curves = dict(by_group(check.smooth_fit.hazard_ratio_over_time(level), "coefficient"))
    owner = {name: term.term.name for term in design.encoding.terms for name in term.names}
    time = time_label(design, time_unit) + _SPACING.get(transform, "")

    whole = bool((trends.residuals.index % 1 == 0).all())
    axes = panels(ax, len(chosen), "terms", height=2.8)
    for ax, name in zip(axes, chosen, strict=True):
        warped_time_axis(ax, trends.estimate.index.to_numpy(), trends.positions, whole)
        label(ax.xaxis, time)
        term, shown = owner[name], [1.0]
        whose = "" if list(owner.values()).count(term) == 1 else " (whole term)"
        notes = [(f"Schoenfeld {spell_p(tests[term])}{whose}", COX)]
        if check is not None:
            _draw_periods(ax, curves[name], f"Posterior, with {format_level(level)} band")
            shown += [curves[name]["lower"].min(), curves[name]["upper"].max()]
            notes.insert(0, (f"Bayesian: {check.table.loc[term, 'verdict']}{whose}", POSTERIOR))
        if np.isfinite(cox.coef[name]):
            shown += _draw_trend(ax, trends, name, shown, residuals, alone=check is None)
            constant = np.exp(cox.coef[name])
            ax.axhline(constant, color=INK, linewidth=1, label="Constant Cox estimate")
        else:
            notes[-1] = ("The Cox estimate is infinite", COX)
        ratio_axis(ax, _RATIO, shown)
        heading(ax, name, *notes)
    outer_labels(axes)
    shared_legend(axes)
    return axes


def hazard_ratio_over_time(
    fit: Any,
    terms: Any = None,
    ax: Axes | None = None,
    *,
    time_unit: str | None = None,
    level: float = 0.95,
) -> np.ndarray:
    """Draw the posterior hazard ratio of each `tv()` column; return an array of axes.

    The darker band is pointwise, and the lighter one holds the whole curve.
    """
    check_result("hazard_ratio_over_time", fit, "BayesFit")
    curves = dict(by_group(fit.hazard_ratio_over_time(level), "coefficient"))
    known = {k: v for k, v in _coefficients(fit.design).items() if v[0] in curves}
    chosen = choose("terms", terms, known)
    axes = panels(ax, len(chosen), "terms")
    for ax, name in zip(axes, chosen, strict=True):
        table = curves[name]
        time_axis(ax, fit.design, time_unit, table["stop"].max())
        times, steps = _draw_periods(ax, table, f"Posterior, with {format_level(level)} band")
        whole = steps[["band_lower", "band_upper"]]
        band(ax, times, whole, POSTERIOR, steps=True, alpha=0.09, label="Simultaneous band")
        ratio_axis(ax, _RATIO, whole)
        heading(ax, name)
    outer_labels(axes)
    shared_legend(axes)
    return axes


def strata(
    check: Any, levels: Any = None, ax: Axes | None = None, *, time_unit: str | None = None
) -> np.ndarray:
    """Draw the result of `bc.check_strata`, and return an array of axes.

    Each level has a panel with the ratio of its cumulative baseline hazard to the reference's.
    Under proportional hazards that is flat, so its final value is drawn across for comparison.
    `levels` chooses some, by their names in `check.changes`.
    """
    check_result("strata", check, "StrataCheck")
    changes = check.changes
    chosen = choose("levels", levels, {name: [name] for name in changes["level"]})
    changes = changes[changes["level"].isin(chosen)]
    axes, design = panels(ax, len(changes), "levels"), check.stratified.design
    for ax, row in zip(axes, changes.itertuples(), strict=True):
        table = check.table[
            (check.table["within"] == row.within) & (check.table["level"] == row.level)
        ]
        ratios = np.exp(table[["log_ratio", "lower", "upper", "band_lower", "band_upper"]])
        time_axis(ax, design, time_unit, table["time"].max())
        name, whole = f"Posterior, with {format_level(check.level)} band", ratios.iloc[:, 3:]
        curve(
            ax, table["time"], ratios.iloc[:, 0], ratios.iloc[:, 1:3], color=POSTERIOR, label=name
        )
        band(ax, table["time"], whole, POSTERIOR, alpha=0.09, label="Simultaneous band")
        ax.axhline(row.ratio_late, color=INK, linewidth=1, label="Flat, at the final ratio")
        ratio_axis(ax, "Cumulative hazard ratio (log scale)", whole)
        where = "" if row.within == "all" else f", in {row.within}"
        against = (wrap(f"against {row.reference}{where}", 44, 1), MUTED)
        heading(ax, row.level, against, (f"Test of a flat ratio: {spell_p(row.p)}", POSTERIOR))
    outer_labels(axes)
    shared_legend(axes)
    return axes


def _coefficients(design: Design) -> dict[str, list[str]]:
    """The columns that each name of a term or of a column stands for."""
    known = {term.term.name: list(term.labels) for term in design.encoding.terms}
    return known | {name: [name] for names in known.values() for name in names}


def _draw_periods(ax: Axes, table: pd.DataFrame, name: str) -> tuple[np.ndarray, pd.DataFrame]:
    """A hazard ratio that is constant within periods. Returns the steps' times and values."""
    times, steps = (
        np.append(table["start"], table["stop"].iloc[-1]),
        pd.concat([table, table.tail(1)]),
    )
    limits = steps[["lower", "upper"]]
    curve(ax, times, steps["hr"], limits, steps=True, color=POSTERIOR, label=name, zorder=4)
    return times, steps


def _draw_trend(
    ax: Axes, trends: SchoenfeldTrends, name: str, shown: list[float], dots: bool, alone: bool
) -> list[float]:
    """The smoothed residuals. Returns the ratios that the axis must show."""
    logs = [part[name].to_numpy() for part in (trends.estimate, trends.lower, trends.upper)]
    estimate, lower, upper = np.exp(np.clip(logs, -300, 300))
    times = trends.estimate.index
    curve(ax, times, estimate, color=COX, linestyle=DASHED, label="Smoothed Schoenfeld residuals")
    for limit in (lower, upper):
        curve(ax, times, limit, color=COX, linewidth=0.8, linestyle=(0, (1, 2)))
    if dots:
        values = trends.residuals[name].clip(-300, 300)
        across = np.interp(values.index, times, trends.positions)
        values = np.exp(values[distinct(across, values.to_numpy())])
        points(ax, values.index.to_numpy(), values.to_numpy(), zorder=1)
        return [values.min(), values.max(), lower.min(), upper.max()]
    if alone:
        return [lower.min(), upper.max()]
    low, high = min(*shown, estimate.min()), max(*shown, estimate.max())
    reach = (high / low) ** _STRETCH
    return [low, high, max(lower.min(), low / reach), min(upper.max(), high * reach)]
