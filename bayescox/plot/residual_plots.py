"""Residuals: the shape of an effect, outliers, overall fit and influence."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayescox.checks.residual_curves import cox_snell_hazard, point_residuals, risk_scores
from bayescox.classical.smoothing import smooth
from bayescox.data.columns import column_names, level_name
from bayescox.data.design import Design
from bayescox.data.extra_columns import fitted_columns
from bayescox.display import format_level
from bayescox.errors import DataError, OptionError, suggestion
from bayescox.plot.canvas import (
    check_result,
    choose,
    footnote,
    heading,
    legend,
    outer_labels,
    panel,
    panels,
)
from bayescox.plot.marks import curve, distinct, name_extremes, points
from bayescox.plot.scales import label, name_ticks, null_line
from bayescox.plot.style import COX, DASHED, INK, MUTED, POSTERIOR

_MOST_LEVELS = 20


def martingale(
    fit: Any,
    against: str | None = None,
    ax: Axes | None = None,
    *,
    data: Any = None,
    level: float = 0.95,
) -> Axes:
    """Draw martingale residuals with their smoothed mean, and return the axes.

    A mean that bends away from zero asks for another shape for the column `against`. By default
    the residuals are set against the linear predictor. For a column that the model leaves out,
    give the table that was fitted as `data`. A posterior's residuals are those at its mean.

    Examples
    --------
    >>> import bayescox as bc
    >>> veteran = bc.datasets.load("veteran")
    >>> fit = bc.coxph("Surv(time, status) ~ celltype", veteran)
    >>> bc.plot.off_screen(martingale, fit, "karno", data=veteran).axes[0].get_xlabel()
    'karno'
    """
    ax, x, y, weights, levels = _scatter("martingale", fit, against, ax, data)
    if levels is None:
        grid = np.linspace(x.min(), x.max(), 101)
        mean, *limits = smooth(x, y[:, None], weights, grid, df=5, level=level)[..., 0]
        name = f"Smooth ({format_level(level)})"
        curve(ax, grid, mean, np.transpose(limits), color=INK, label=name)
    else:
        codes = np.arange(len(levels))
        means = [
            smooth(x[own], y[own, None], weights[own], codes[:1], level=level)
            for own in x == codes[:, None]
        ]
        mean, lower, upper = np.reshape(means, (-1, 3)).T
        ax.vlines(codes, lower, upper, color=INK, zorder=3)
        ax.plot(codes, mean, "s", color=INK, markersize=4, label=f"Mean ({format_level(level)})")
    legend(ax, loc="beside")
    return ax


def deviance(
    fit: Any, against: str | None = None, ax: Axes | None = None, *, data: Any = None
) -> Axes:
    """Draw deviance residuals, naming the rows that fit worst, and return the axes.

    A large one died much sooner than predicted, and a very negative one lived much longer. The
    arguments are those of `martingale`.
    """
    ax, *_ = _scatter("deviance", fit, against, ax, data)
    legend(ax, loc="beside")
    return ax


def cox_snell(fit: Any, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """Draw the cumulative hazard of the Cox-Snell residuals, and return the axes.

    It follows the diagonal if the model fits. The band takes the residuals as data, so it is
    only a guide, and few rows inform the far end.
    """
    check_result("cox_snell", fit, "BayesFit", "CoxFit")
    table = cox_snell_hazard(fit, level).table
    ax = panel(ax, 4.6, 4.2)
    name, limits = f"Residuals, with {format_level(level)} band", table[["lower", "upper"]]
    x, y = table["time"], table["cumulative_hazard"]
    curve(ax, x, y, limits, steps=True, color=POSTERIOR, label=name)
    top = 1.05 * max(x.max(), y.max())
    ax.plot([0, top], [0, top], color=MUTED, linewidth=0.8, linestyle=DASHED, label="Perfect fit")
    ax.set(xlim=(0, top), ylim=(0, top))
    label(ax.xaxis, "Cox-Snell residual")
    label(ax.yaxis, "Cumulative hazard of the residuals")
    legend(ax, loc="upper left")
    return ax


def dfbeta(fit: Any, terms: Any = None, ax: Axes | None = None) -> np.ndarray:
    """Draw what each row adds to each Cox coefficient, and return an array of axes.

    The unit is the coefficient's standard error, and the largest are named. A fit with `id=` has
    a point for each subject. `terms` chooses terms or coefficients.
    """
    check_result("dfbeta", fit, "BayesFit", "CoxFit")
    cox = getattr(fit, "cox", fit)
    design, se = cox.design, cox.summary()["se"]
    known = {term.term.name: term.names for term in design.encoding.terms}
    chosen = choose("terms", terms, {name: [name] for name in design.names} | known)
    if terms is None:
        chosen = list(design.names)
    table = cox.residuals("dfbeta", by_subject=design.subject is not None)
    axes, x = panels(ax, len(chosen), "terms", height=2.2), np.arange(1, len(table) + 1)
    for ax, name in zip(axes, chosen, strict=True):
        if finite := bool(np.isfinite(se[name])):
            y = table[name].to_numpy() / se[name]
            shown = distinct(x, y)
            points(ax, x[shown], y[shown], color=POSTERIOR, label=name)
            name_extremes(ax, x, y, table.index)
        null_line(ax, 0)
        ax.margins(y=0.08)
        ax.locator_params(axis="x", nbins=3, integer=True)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        label(
            ax.xaxis, f"{'Row' if design.subject is None else 'Subject'}, in the order of the data"
        )
        label(ax.yaxis, "dfbeta, in standard errors")
        heading(ax, name, *[("The estimate is infinite", MUTED)] * (not finite))
    outer_labels(axes)
    return axes


def _scatter(
    kind: str, fit: Any, against: str | None, ax: Axes | None, data: Any
) -> tuple[Axes, np.ndarray, np.ndarray, np.ndarray, pd.Index | None]:
    """Draw the points. Returns the axes, every x, y and weight, and the levels of a category."""
    check_result(kind, fit, "BayesFit", "CoxFit")
    design = fit.design
    x, levels = (risk_scores(fit), None) if against is None else _column(design, against, data)
    known = np.isfinite(x)
    x, y, event = x[known], point_residuals(fit, kind)[known], design.event[known]
    ax, across = panel(ax, 5.6), x
    if levels is not None:
        across = x + np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
        ax.set_xlim(-0.5, len(levels) - 0.5)
        name_ticks(ax.xaxis, levels, max(56 // len(levels), 12), rotation=90 * (len(levels) > 6))
    for rows, name, colour, marker in (
        (event, "Event", COX, "o"),
        (~event, "Censored", POSTERIOR, "^"),
    ):
        if rows.any():
            shown = np.flatnonzero(rows)[distinct(across[rows], y[rows])]
            points(ax, across[shown], y[shown], color=colour, marker=marker, label=name)
    name_extremes(ax, across, y, design.frame.index[known])
    null_line(ax, 0)
    label(ax.xaxis, against or "Linear predictor, centred")
    label(ax.yaxis, f"{kind.title()} residual")
    if not known.all():
        footnote(ax, f"Rows with no value, left out: {(~known).sum():,}")
    return ax, x, y, design.weights[known], levels


def _column(design: Design, name: str, data: Any) -> tuple[np.ndarray, pd.Index | None]:
    """A column on the fitted rows: as numbers, or as codes with their levels."""
    if data is not None:
        values = fitted_columns(design, data, [name])[name]
    elif isinstance(name, str) and name in design.frame:
        values = design.frame[name]
    else:
        raise OptionError(
            f"against={name!r} is not a column of the model. "
            f"{suggestion(name, column_names(design.frame))} For another, give the table as data=."
        )
    if values.isna().all():
        raise DataError(f"{name!r} is missing in every fitted row.")
    if values.dtype.kind in "iuf":
        return values.to_numpy(dtype=float, na_value=np.nan), None
    codes, levels = pd.factorize(values, sort=True)
    if len(levels) > _MOST_LEVELS:
        raise DataError(
            f"{name!r} is not a number and has {len(levels):,} values; the limit is {_MOST_LEVELS}."
        )
    return np.where(codes < 0, np.nan, codes), pd.Index([level_name(one) for one in levels])
