"""What a fit predicts over time: baselines, survival curves and their differences."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayescox.classical.cox_fit import CoxFit
from bayescox.data.columns import level_name, select_columns
from bayescox.data.design import Design, as_frame
from bayescox.data.prediction_times import as_times, first_entry, last_follow_up, one_given
from bayescox.display import format_level
from bayescox.errors import OptionError, check_choice
from bayescox.plot.canvas import check_result, footnote, legend, panel
from bayescox.plot.marks import by_group, curve, group_curves
from bayescox.plot.scales import (
    label,
    log_axis,
    null_line,
    probability_axis,
    ratio_axis,
    time_axis,
)
from bayescox.plot.style import POSTERIOR, wrap

_FITS = ("BayesFit", "CoxFit", "PriorPredictive")
_QUANTITIES = {
    "risk_difference": "Difference in risk",
    "risk_ratio": "Risk ratio (log scale)",
    "restricted_mean_difference": "Difference in restricted mean time",
}
_MOST_ROWS = 200
_MOST_SPELT = 3
_MOST_STEPS = 300
_SMOOTH_TIMES = 20


def baseline_hazard(
    fit: Any,
    ax: Axes | None = None,
    *,
    at: Any = "mean",
    cumulative: bool | None = None,
    time_unit: str | None = None,
    bands: bool | None = None,
    level: float = 0.95,
) -> Axes:
    """Draw each stratum's baseline hazard, and return the axes.

    A posterior gives the hazard on a log axis, or the `cumulative` hazard, with pointwise bands.
    A Cox fit gives Breslow's cumulative hazard. `at` says whose hazard it is, as in
    `CoxFit.baseline_hazard`: `"mean"`, `"zero"` or one profile.
    """
    check_result("baseline_hazard", fit, "BayesFit", "CoxFit")
    design, is_cox = fit.design, isinstance(fit, CoxFit)
    if is_cox:
        if cumulative is False:
            raise OptionError("A Cox fit has only a cumulative baseline. bc.fit has the hazard.")
        groups, cumulative, bands = _breslow(fit, at), True, False
    else:
        from bayescox.bayes.baseline_curves import baseline_curves

        table = baseline_curves(fit, at, cumulative=bool(cumulative), level=level)
        groups = by_group(table, "stratum")
    ax = panel(ax)
    time_axis(ax, design, time_unit, design.stop.max())
    if cumulative:
        label(ax.yaxis, "Cumulative baseline hazard")
    else:
        per = (time_unit or "unit of time").removesuffix("s")
        log_axis(ax, "y", f"Baseline hazard per {per} (log scale)")
    lines = group_curves(ax, groups, "estimate", steps=is_cox or not cumulative, bands=bands)
    if len(design.names):
        numbers = {"mean": "their means", "zero": "zero"}
        whose = (
            f"Numbers at {numbers[at]}, indicators at their reference"
            if isinstance(at, str)
            else f"At {_spell(_profiles(design, at).iloc[0])}"
        )
        footnote(ax, wrap(whose, 70, 2))
    if len(lines) > 1:
        legend(ax, lines)
    return ax


def survival(
    fit: Any,
    newdata: Any,
    ax: Axes | None = None,
    *,
    times: Any = None,
    given: Any = None,
    path: tuple[str, str] | None = None,
    time_unit: str | None = None,
    bands: bool | None = None,
    level: float = 0.95,
) -> Axes:
    """Draw the predicted survival of each row of `newdata`, and return the axes.

    `fit` is a posterior, a Cox fit or `fit.prior_predictive()`. A curve is named by its row's
    label if that is text, and otherwise by the few values that set it apart. By default it runs
    to the end of follow-up in its stratum, or to the last of `times`, with a pointwise band if
    there are at most 4 curves. It starts at `given`, a time known to be survived. With `path`, the
    names of a start and a stop column, the rows are one person's covariates over time, and make
    one curve.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.coxph("Surv(time, status) ~ karno + trt", bc.datasets.load("veteran"))
    >>> figure = bc.plot.off_screen(survival, fit, {"karno": [40, 80], "trt": 1})
    >>> [line.get_label() for line in figure.axes[0].lines]
    ['karno=40', 'karno=80']
    """
    check_result("survival", fit, *_FITS)
    design = fit.design
    strata, rows = design.profiles(newdata).stratum, _profiles(design, newdata)
    if len(strata) > _MOST_ROWS:
        raise OptionError(
            f"{len(strata):,} rows is over the limit of {_MOST_ROWS} curves. Choose some, or "
            "draw their mean with bc.plot.adjusted_survival."
        )
    options = {"given": given, "level": level} | ({} if path is None else {"path": path})
    if path is not None and isinstance(fit, CoxFit):
        raise OptionError("A Cox fit holds covariates at their values. path= needs bc.fit.")
    ends = last_follow_up(design)[strata]
    # The fit refuses a faulty `given` or `path` before they are read here.
    count = len(fit.survival(newdata, ends.max(), extrapolate=True, **options))
    starts = np.broadcast_to(np.asarray(0 if given is None else given, dtype=float), count)
    if path is not None:
        span = select_columns(as_frame(newdata), list(path)).to_numpy(dtype=float)
        starts, ends = np.maximum(starts, span.min()), np.array([min(ends.max(), span.max())])
    _check_starts(starts, ends)
    grid = _times(fit, times, ends.max(), starts)
    table = fit.survival(newdata, grid, extrapolate=times is None, **options)
    differ = rows.nunique() > 1
    if pd.api.types.is_string_dtype(rows.index):
        names = list(rows.index)
    elif 0 < differ.sum() <= _MOST_SPELT:
        names = [_spell(row) for row in rows.loc[:, differ].to_dict("records")]
    else:
        names = [f"row {name}" for name in rows.index]
    groups = []
    for place in range(count):
        part = table.iloc[place * len(grid) : (place + 1) * len(grid)]
        groups.append((names[place], part[part["time"].between(starts[place], ends[place])]))
    title = "Predicted survival" if given is None else "Predicted conditional survival"
    ax = _survival_curves(fit, groups, ax, title, (starts.min(), grid[-1]), time_unit, bands)
    if not differ.all():
        footnote(ax, wrap(f"At {_spell(rows.loc[:, ~differ].astype(object).iloc[0])}", 70, 2))
    return ax


def adjusted_survival(
    fit: Any,
    by: Any = None,
    ax: Axes | None = None,
    *,
    times: Any = None,
    given: Any = None,
    time_unit: str | None = None,
    bands: bool | None = None,
    **options: Any,
) -> Axes:
    """Draw survival standardised to one population, for each value of `by`; return the axes.

    `by`, `given` and the `options`, such as `newdata` and `level`, go to the fit's
    `adjusted_survival`. The curves end at the last of any `times`.
    """
    check_result("adjusted_survival", fit, *_FITS)
    start, grid = _population_times(fit, times, given)
    table = fit.adjusted_survival(_in_level_order(fit.design, by), grid, given=given, **options)
    groups, span = by_group(table, "group"), (start, grid[-1])
    title = "Standardised survival" if given is None else "Standardised conditional survival"
    return _survival_curves(fit, groups, ax, title, span, time_unit, bands)


def adjusted_contrast(
    fit: Any,
    profile: Any,
    reference: Any,
    ax: Axes | None = None,
    *,
    quantity: str = "risk_difference",
    times: Any = None,
    given: Any = None,
    time_unit: str | None = None,
    level: float = 0.95,
    **options: Any,
) -> Axes:
    """Draw the difference between two standardised curves, with its band; return the axes.

    `quantity` is `"risk_difference"`, `"risk_ratio"` or `"restricted_mean_difference"`. The
    exposures, `given` and `options` go to `BayesFit.adjusted_contrast`; with one row as `newdata`,
    the difference is between two predicted curves for that person.
    """
    check_result("adjusted_contrast", fit, "BayesFit", "PriorPredictive")
    check_choice("quantity", quantity, _QUANTITIES)
    start, grid = _population_times(fit, times, given)
    options |= {"quantity": quantity, "given": given, "level": level}
    table = fit.adjusted_contrast(profile, reference, grid, **options)
    ax, limits, name = panel(ax), table[["lower", "upper"]], _QUANTITIES[quantity]
    time_axis(ax, fit.design, time_unit, grid[-1], start=start)
    curve(ax, table["time"], table["estimate"], limits, color=POSTERIOR, label=name)
    if quantity == "risk_ratio":
        ratio_axis(ax, name, limits)
    else:
        label(ax.yaxis, f"{name} ({time_unit})" if time_unit and "mean" in quantity else name)
        null_line(ax, 0)
    sides = f"{_spell(profile)} against {_spell(reference)}"
    sides += f", given survival to {start:g}" * (given is not None)
    footnote(ax, wrap(f"{sides}, with {format_level(level)} interval", 70, 2))
    return ax


def _survival_curves(
    fit: Any,
    groups: list[tuple[Any, pd.DataFrame]],
    ax: Axes | None,
    name: str,
    span: tuple[float, float],
    time_unit: str | None,
    bands: bool | None,
) -> Axes:
    ax = panel(ax)
    time_axis(ax, fit.design, time_unit, span[1], start=span[0])
    probability_axis(ax, name + " under the priors" * (type(fit).__name__ == "PriorPredictive"))
    lines = group_curves(ax, groups, "survival", steps=isinstance(fit, CoxFit), bands=bands)
    if len(lines) > 1:
        legend(ax, lines)
    return ax


def _check_starts(starts: np.ndarray, ends: np.ndarray) -> None:
    if (late := starts > ends).any():
        raise OptionError(f"A curve cannot start at {starts[late][0]:g}, after its follow-up ends.")


def _population_times(fit: Any, times: Any, given: Any) -> tuple[float, np.ndarray]:
    """Where a standardised curve starts, and its times while every stratum is followed."""
    start, end = max(one_given(given), 0), last_follow_up(fit.design).min()
    grid = _times(fit, times, end, start)
    _check_starts(np.array([start]), np.array([end if times is None else as_times(times).max()]))
    return start, grid[grid >= start]


def _times(fit: Any, times: Any, end: float, starts: Any = 0.0) -> np.ndarray:
    """A Cox curve's steps, or enough times for a smooth curve, with and up to any `times`."""
    chosen = np.zeros(0) if times is None else as_times(times)
    end = max(chosen, default=end)
    design, count = fit.design, _MOST_STEPS if isinstance(fit, CoxFit) else _SMOOTH_TIMES
    starts = np.unique(np.maximum(first_entry(design).min(), starts))
    events = np.unique(
        design.stop[design.event & (design.stop >= starts[0]) & (design.stop <= end)]
    )
    if isinstance(fit, CoxFit) and len(events) <= count:
        return np.unique(np.r_[starts, events, chosen, end])
    # Even steps serve the tail, and those that follow the events serve a steep start.
    events = events[:: len(events) // count + 1]
    return np.unique(np.r_[starts, events, chosen, np.linspace(starts[0], end, count)])


def _in_level_order(design: Design, by: Any) -> Any:
    """A factor's values as the formula orders them, so that each has one colour in all plots."""
    for term in design.encoding.terms:
        if isinstance(by, str) and term.reference and term.term.columns == {by}:
            first = np.flatnonzero(~design.frame[by].duplicated())
            if len(first) == len(term.labels) + 1:
                order = np.lexsort(design.x[first, term.coefficients].T)
                return {by: design.frame[by].iloc[first[order]].tolist()}
    return by


def _breslow(fit: CoxFit, at: Any) -> list[tuple[Any, pd.DataFrame]]:
    design, groups = fit.design, []
    starts, ends = np.maximum(first_entry(design), 0), last_follow_up(design)
    for name, part in by_group(fit.baseline_hazard(at).table, "stratum"):
        place, hazard = design.strata.get_loc(name), part["cumulative_hazard"].to_numpy()
        times = np.r_[starts[place], part["time"], ends[place]]
        groups.append(
            (name, pd.DataFrame({"time": times, "estimate": np.r_[0, hazard, hazard[-1]]}))
        )
    return groups


def _profiles(design: Design, newdata: Any) -> pd.DataFrame:
    frame = as_frame(newdata)
    return select_columns(
        frame, [c for c in design.formula.predictor_columns if c in frame.columns]
    )


def _spell(profile: Any) -> str:
    return ", ".join(
        f"{name}={f'{value:z.5g}' if isinstance(value, float) else level_name(value)}"
        for name, value in profile.items()
    )
